/* The bytes that an `mmap` mirror writes, none of which another mirror may have. */
#pragma once

#include "base/core/common.h"
#include "mirror/mirror.h"

#include <limits.h>

struct mmap_bytes {
    char path[PATH_MAX];
    int count;
    struct mmap_span {
        uint64_t first, end;    /* each of a UIO device's maps has a range of its own */
    } spans[MAX_ACTUATORS + 1]; /* in order, and apart */
};

/* Of the samples and the strobe. It touches no device. The caller frees the result. */
struct mmap_bytes *mmap_find_bytes(const struct aortc_mirror_setup *setup,
                                   struct aortc_error *error);

/* Gives the first that both have, as an offset in the window. */
bool mmap_share_byte(const struct mmap_bytes *one, const struct mmap_bytes *other, uint64_t *byte);

/* Returns a descriptor that holds a lock on them, or -1 with errno: EAGAIN if some are taken. */
int mmap_lock_bytes(const struct mmap_bytes *bytes);
