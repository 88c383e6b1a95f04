/* One service's hold on a socket's path, and on the rings and the journal that follow from it. */
#pragma once

#include "base/os/endpoint.h"

#include <sys/types.h>

#define CLAIM_NAME_BYTES 48

struct claim {
    struct sockaddr_un address;
    gid_t group; /* or RING_NO_GROUP */
    char records_name[CLAIM_NAME_BYTES], pixels_name[CLAIM_NAME_BYTES];
    char lock_path[sizeof(struct sockaddr_un) + sizeof ".lock"];
    char journal_path[sizeof(struct sockaddr_un) + sizeof ".journal"];
    int lock, listener; /* or -1 */
};

/* Fails if a service runs there or the path is something else than a socket, and touches neither.
 * It waits for a loop that has lost its guardian, which is about to end.
 * `path` may be NULL for the default. Call claim_release() after a failure too. */
bool claim_take(struct claim *claim, const char *path, gid_t group, struct error *error);

/* Makes the socket, in place of a stale one. */
bool claim_listen(struct claim *claim, struct error *error);

/* Makes the lock and the socket again if they have been removed. False while their folder is
 * missing, or another service has the path. */
bool claim_restore(struct claim *claim);

/* Removes the socket and the rings, whichever process made them, and the journal if asked. It does
 * nothing once a process that shares the claim has released it. */
void claim_sweep(const struct claim *claim, bool journal_too);

void claim_release(struct claim *claim);
