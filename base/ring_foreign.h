/* Reads a ring that another program writes. That program may cut the file short as it restarts,
 * which would be a SIGBUS through a mapping, so the kernel does the copying here. */
#pragma once

#include "base/ring.h"

#include <limits.h>

struct ring_name {
    char text[NAME_MAX]; /* for shm_open */
};

/* From "frames", "/frames" or "/dev/shm/frames". */
bool ring_parse_name(struct ring_name *name, const char *written, struct error *error);

struct foreign_ring {
    int file;
    ino_t inode;
    uint64_t entry_bytes, slot_bytes, capacity; /* as checked when it was opened */
    struct ring_geometry geometry;
    bool closed; /* at that time */
};

/* The caller closes `file`. */
bool foreign_ring_open(struct foreign_ring *ring, const char *name, struct error *error);

/* Whether they are one file with one layout. */
bool foreign_ring_same(const struct foreign_ring *one, const struct foreign_ring *other);

/* These are system calls that never wait. */

/* False once the header is no longer the one that was checked. */
bool foreign_ring_count(const struct foreign_ring *ring, uint64_t *count);

/* Copies a part of an entry. False unless that entry was whole throughout. */
bool foreign_ring_read(const struct foreign_ring *ring, uint64_t index, size_t offset, void *to,
                       size_t bytes);
