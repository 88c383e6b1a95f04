/* The values that an update brings, and the keys that they rest on. */
#pragma once

#include "rtc/parameters/store.h"
#include "rtc/parameters/transaction.h"

/* Gives a transaction all of an update's values, each checked by itself, and reads their files. */
bool changes_propose(struct transaction *transaction, const struct update *update,
                     struct config_change *last, struct error *error);

/* Whether the lock guards a key that the update has read. */
bool changes_read_under(const struct config *config, const struct update *update,
                        enum update_lock lock);

/* Fails if the update is stale, by the store's own configuration. */
bool changes_check_basis(const struct config *config, const struct update *update,
                         struct error *error);

/* Whether it changes no small setting, and is refused if the gain or the leak has changed. */
bool changes_only_read_gains(const struct config *config, const struct update *update);
