/* The requests that read and change keys. docs/reference/control.md has their fields. */
#pragma once

#include "rtc/parameters/store.h"

/* Each enters the store by itself. */
json_t *values_get(struct store *store, const json_t *request, struct error *error);
json_t *values_snapshot(struct store *store, const json_t *request, struct error *error);
json_t *values_keys(struct store *store, struct error *error);
bool values_set(struct store *store, const json_t *request, struct loop_change *where,
                struct error *error);
bool values_update(struct store *store, const json_t *request, struct loop_change *where,
                   struct error *error);
