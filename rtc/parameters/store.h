/* The one store of the running service's parameters. Whoever wants to read several takes a
 * snapshot, and whoever wants to change some asks for an update. Any ordinary thread may do both.
 */
#pragma once

#include "base/os/event.h"
#include "rtc/parameters/gains.h"
#include "rtc/parameters/snapshot.h"

#include <pthread.h>

struct transaction;

struct store {
    struct setup *setup; /* its values are read under `config_lock` */
    struct loop *loop;   /* used between store_enter() and store_leave() */

    /* Makes the loop anew for a transaction that moves the boxes, with nobody else inside. */
    bool (*rebuild)(void *owner, const struct transaction *transaction, struct error *error);
    void *owner;

    /* Refuses values of keys that only the owner can judge. May be NULL. */
    bool (*check)(const struct config *next, struct error *error);
    struct event changed; /* after each update */

    pthread_rwlock_t door;
    atomic_bool closed;
    pthread_mutex_t locks[UPDATE_LOCKS];
    pthread_mutex_t config_lock; /* held only briefly, and taken after those */

    /* Under `config_lock`. */
    uint64_t revision, generation; /* as in a snapshot */
    struct gains claimed_gains;    /* of updates on their way, or zeros */

    /* Set under LOCK_SHAPES. */
    atomic_int poker;  /* the connection whose poke is on the mirror, or -1 */
    atomic_int player; /* likewise, whose sequence is playing */
    float poke[MAX_ACTUATORS];
};

/* The owner then fills in the first five fields. */
void store_init(struct store *store);

/* A thread uses the setup and the loop only between entering and leaving, and never enters twice.
 * It leaves for slow work, so that stopping need not wait. Entering fails once the store is closed.
 */
bool store_enter(struct store *store, struct error *error);
bool store_try_enter(struct store *store);                        /* without waiting */
bool store_enter_alone(struct store *store, struct error *error); /* once the others have left */
void store_leave(struct store *store);

/* Returns once everybody has left. Snapshots stay valid. */
void store_close(struct store *store);

uint64_t store_revision(struct store *store); /* that a snapshot would have */

/* The rest enter by themselves. */

/* For snapshot_release(). */
struct snapshot *store_snapshot(struct store *store, struct error *error);

/* A key's new value: the array if there is one, or else the text, or else the number. */
struct change {
    const char *key;
    const char *text; /* as in an INI file; "" goes back to the default */
    double number;
    const struct array *array; /* is copied */
};

/* Where a client's paths start: relative ones, and those with "~/". Either may be NULL or "". */
struct client_folders {
    const char *working, *home;
};

struct update {
    const struct change *changes;
    size_t count;

    /* The revision of the snapshot that the values rest on, or 0 for none. The update is refused
     * with ERROR_RUNTIME if a key of `read`, or one that it would change, has changed since. */
    uint64_t since;
    const char *const *read;
    size_t read_count;

    /* Rather than by a user; see snapshot_set_by_user(). Of the keys that it has read, only users'
     * changes then count. It may leave no mode unstable that was stable, both now and in the
     * setup whose values it `restores`, if any. */
    bool by_task;
    const struct setup *restores;
    struct client_folders folders;
    uint64_t *revision; /* receives the one that it makes; may be NULL */
};

/* Checks the values together. Returns once all are in use, from one frame on, or changes nothing.
 * A camera driver's key must come alone, since a device cannot go back. */
bool store_update(struct store *store, const struct update *update, struct loop_change *where,
                  struct error *error);

/* Likewise for all of the current calibration set, which it loads afresh. */
bool store_use_calibration(struct store *store, struct loop_change *where, struct error *error);
