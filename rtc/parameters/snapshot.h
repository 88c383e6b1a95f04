/* The parameters as they were at one moment. It never changes, and threads may share it. */
#pragma once

#include "rtc/parameters/setup.h"

#include <pthread.h>
#include <stdatomic.h>

struct snapshot {
    /* With its own configuration, and no devices. It may lack the large matrices. */
    struct setup setup;
    uint64_t revision;   /* 1 at the start, and one more for each update */
    uint64_t generation; /* the loop's, from which on frames have these values */

    atomic_int references;
    pthread_mutex_t reloading;
    struct array reloaded[PARAMETER_KINDS];
};

/* For the store, with the setup locked. The arrays are shared, not copied. */
struct snapshot *snapshot_create(struct setup *setup, uint64_t revision, uint64_t generation,
                                 struct error *error);

struct snapshot *snapshot_retain(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot); /* takes NULL */

/* An array key's values, of which there are none if the key has no value. They last as long as the
 * snapshot. A large matrix that the service has dropped is read again, which may fail: NULL. */
const struct array *snapshot_array(struct snapshot *snapshot, const char *key, struct error *error);

/* The revision that last changed the key, or 0: what was derived from it holds while that stays. */
uint64_t snapshot_changed_at(const struct snapshot *snapshot, const char *key);

/* Whether that change was a user's, by a request or a calibration, rather than a task's. */
bool snapshot_set_by_user(const struct snapshot *snapshot, const char *key);
