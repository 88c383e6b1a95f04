/* A change to the running service's setup, prepared apart from it so that nobody waits while files
 * are read, and so that a failure leaves nothing half done. It is begun, given its new values,
 * caught up, completed, put into use by the loop, and committed. */
#pragma once

#include "rtc/parameters/setup.h"

/* It gets a channel only once the shapes are locked. */
struct new_offset {
    struct config_change change;
    struct array shape;
    bool from_memory;
};

struct transaction {
    struct setup next; /* with its own configuration, and at first no arrays but the new ones */
    struct geometry_hash began_with;
    bool replaced[PARAMETER_KINDS][MAX_DEVICES]; /* by a new array, or by none */
    bool rejoined[PARAMETER_KINDS];
    struct new_offset offsets[2 * MAX_OFFSETS]; /* all may go, and as many come */
    size_t offset_count;
    bool were_in_memory[PARAMETER_KINDS][MAX_DEVICES]; /* at the beginning */
    bool loads_set, by_task, was_pol;
    struct array shared[PARAMETER_KINDS]; /* those that it may use without their lock */
    struct array spent[PARAMETER_KINDS];  /* large ones that the law no longer needs */
};

/* These take the service's setup, with its configuration locked. From catching up to committing the
 * caller also holds the transaction's locks, or has the service to itself if it moves boxes. */
struct transaction *transaction_begin(const struct setup *setup, struct error *error);
bool transaction_catch_up(struct transaction *transaction, struct setup *setup,
                          struct error *error);
void transaction_commit(struct transaction *transaction, struct setup *setup,
                        struct config_stamp stamp);

/* These need no lock. A change is one proposed to `next.config`, and comes with its array or NULL.
 * After the last, loading reads the files that they name and checks the arrays. */
bool transaction_set(struct transaction *transaction, const struct config_change *change,
                     const struct array *array, struct error *error);
bool transaction_load(struct transaction *transaction, struct error *error);
bool transaction_load_set(struct transaction *transaction, struct error *error);

bool transaction_replaces(const struct transaction *transaction, enum parameter_kind kind);
bool transaction_changes_law(const struct transaction *transaction);
enum update_lock transaction_lock_of(const struct config_key *key);
bool transaction_needs_lock(const struct transaction *transaction, enum update_lock lock);
bool transaction_moves_boxes(const struct transaction *transaction);

/* Makes `next` a whole setup, and checks it. */
bool transaction_complete(struct transaction *transaction, struct error *error);

void transaction_free(struct transaction *transaction); /* takes NULL */
