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
    struct canary canary;
};

/* Only reads and checks the header. After a success, call foreign_ring_close(). */
bool foreign_ring_open(struct foreign_ring *ring, const char *name, struct error *error);
bool foreign_ring_map(struct foreign_ring *ring, struct error *error);
void foreign_ring_close(struct foreign_ring *ring);

/* Whether they are one file with one layout. */
bool foreign_ring_same(const struct foreign_ring *one, const struct foreign_ring *other);

/* The rest is for a ring that is mapped. Real-time safe. */

/* False once the header is no longer the one that was checked, or the file has been cut. */
bool foreign_ring_count(const struct foreign_ring *ring, uint64_t *count);

/* Where an entry lies, to be read between mapping_enter() and mapping_leave(). */
const void *foreign_ring_entry(const struct foreign_ring *ring, uint64_t index);

/* Whether an entry is whole, and so was all that has been read of it since it was. */
bool foreign_ring_intact(const struct foreign_ring *ring, uint64_t index);

/* The rows that the writer has reported of the entry that it is writing, or 0. */
uint64_t foreign_ring_rows(const struct foreign_ring *ring, uint64_t index);
