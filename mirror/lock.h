/* Keeps two services off one mirror, whatever their users and sockets. The lock is a socket with an
 * abstract name: it leaves no file, and lasts exactly until the last process that has it is gone.
 */
#pragma once

#include "mirror/mirror.h"

/* A lock on nothing yet, which may be shared by fork() before it is taken; or -1. */
int mirror_lock_create(struct error *error);

struct mirror_identity {
    char device[256]; /* for people; "" for a mirror that needs no lock */
    uint64_t hash;    /* equal for every way of naming one device */
};

/* `source` is mirror.driver: a built-in driver's name, or a plugin's path. It touches no device. */
bool mirror_identify(struct mirror_identity *identity, const char *source,
                     const struct aortc_mirror_driver *driver,
                     const struct aortc_mirror_setup *setup, struct aortc_error *error);

enum mirror_lock_result { MIRROR_LOCK_TAKEN, MIRROR_LOCK_BUSY, MIRROR_LOCK_FAILED };

enum mirror_lock_result mirror_lock_take(int lock, const char *source,
                                         const struct aortc_mirror_driver *driver,
                                         const struct aortc_mirror_setup *setup,
                                         struct aortc_error *error);
