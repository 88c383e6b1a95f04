/* One service's hold on a socket's path, and on the rings and the journal that follow from it. */
#pragma once

#include "base/os/endpoint.h"

#include <sys/types.h>

#define INSTANCE_LOCK_NAME_BYTES 48

struct instance_lock {
    struct sockaddr_un address;
    gid_t group; /* or RING_NO_GROUP */
    char records_name[INSTANCE_LOCK_NAME_BYTES], pixels_name[INSTANCE_LOCK_NAME_BYTES];
    char events_name[INSTANCE_LOCK_NAME_BYTES];
    char lock_path[sizeof(struct sockaddr_un) + sizeof ".lock"];
    char journal_path[sizeof(struct sockaddr_un) + sizeof ".journal"];
    int lock, listener; /* or -1 */
};

/* Fails if a service runs there or the path is something else than a socket, and touches neither.
 * It waits for a loop that has lost its guardian, which is about to end.
 * `path` may be NULL for the default. Call instance_lock_release() after a failure too. */
bool instance_lock_take(struct instance_lock *instance, const char *path, gid_t group,
                        struct error *error);

/* Makes the socket, in place of a stale one. */
bool instance_lock_listen(struct instance_lock *instance, struct error *error);

/* Makes the lock and the socket again if they have been removed. False while their folder is
 * missing, or another service has the path. */
bool instance_lock_restore(struct instance_lock *instance);

/* Removes the socket and the rings, whichever process made them, and the journal if asked. It does
 * nothing once a process that shares the lock has released it. */
void instance_lock_sweep(const struct instance_lock *instance, bool journal_too);

void instance_lock_release(struct instance_lock *instance);
