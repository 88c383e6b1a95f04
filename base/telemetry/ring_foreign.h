/* Reads a ring that another program writes, and may rewrite or cut short at any moment. */
#pragma once

#include "base/os/mapping.h"
#include "base/telemetry/ring.h"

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
    struct mapping mapping;
};

/* Only reads and checks the header. After a success, call foreign_ring_close(). */
bool foreign_ring_open(struct foreign_ring *ring, const char *name, struct error *error);
bool foreign_ring_map(struct foreign_ring *ring, struct error *error);
void foreign_ring_close(struct foreign_ring *ring);

/* Whether they are one file with one layout. */
bool foreign_ring_same(const struct foreign_ring *one, const struct foreign_ring *other);

/* These two are for a ring that is mapped. Real-time safe. */

/* False once the header is no longer the one that was checked. */
bool foreign_ring_count(const struct foreign_ring *ring, uint64_t *count);

/* Copies a part of an entry. False unless that entry was whole throughout. */
bool foreign_ring_read(const struct foreign_ring *ring, uint64_t index, size_t offset, void *to,
                       size_t bytes);
