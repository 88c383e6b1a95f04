/* A ring of fixed-size entries in shared memory: one writer who never waits, and any number of
 * readers who detect both tears and gaps. docs/reference/telemetry.md has the layout. */
#pragma once

#include "base/core/error.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define RING_NO_GROUP ((gid_t)-1)

/* What the entries are about; the ring itself only carries it. */
struct ring_geometry {
    uint32_t width, height, slopes, actuators;
};

struct ring_spec {
    const char *name; /* for shm_open, replacing a stale one; NULL keeps it inside this process */
    gid_t group;      /* may read it besides the owner, or RING_NO_GROUP */
    size_t entry_bytes, capacity;
    struct ring_geometry geometry;
};

struct ring;

/* What is free for named rings. */
size_t ring_room_bytes(void);

struct ring *ring_create(const struct ring_spec *spec, struct error *error);
struct ring *ring_open(const char *name, struct error *error); /* to read */
bool ring_removed(const char *name);
void ring_close(struct ring *ring); /* the writer also marks it closed and removes the name */

/* For a ring that outlives its writers: goes on in the old one of that name, if it has this shape,
 * so that readers need not attach again. Closing leaves the name, unless it was restored. */
struct ring *ring_resume(const struct ring_spec *spec, struct error *error);

/* The writer's process. If the name has been removed, it leads to the ring again, for this user. */
void ring_restore_name(const struct ring *ring);

/* The writer, before closing: it goes on in a new ring of the same name. */
void ring_mark_replaced(struct ring *ring);
bool ring_replaced(const struct ring *ring);

/* Keeps it readable beyond ring_close(), for another thread. Releasing takes NULL. */
const struct ring *ring_hold(const struct ring *ring);
void ring_release(const struct ring *held);

/* Whether the writer has gone, even by a kill that left the ring open. Its successor writes to a
 * new ring of the same name, perhaps with another geometry. This is a system call. */
bool ring_abandoned(const struct ring *ring);

struct ring_geometry ring_geometry(const struct ring *ring);
size_t ring_entry_bytes(const struct ring *ring);
size_t ring_capacity(const struct ring *ring);

/* The writer. Real-time safe. */
void *ring_begin(struct ring *ring);
void ring_commit(struct ring *ring);

/* For an `shm` camera: so many rows of the next frame are final. Report 0 before beginning it. */
void ring_report_rows(struct ring *ring, int rows);

/* How many entries were ever committed, which is the index of the next one. */
uint64_t ring_count(const struct ring *ring);

/* The index of the entry that is next to be overwritten, or 0 while there is room. */
uint64_t ring_oldest(const struct ring *ring);

enum ring_result {
    RING_OK,
    RING_NOT_YET,
    RING_OVERWRITTEN, /* before or during the copy */
    RING_CLOSED,      /* not yet, and the writer has gone */
};

/* Copies the first `bytes` of an entry. */
enum ring_result ring_read(const struct ring *ring, uint64_t index, void *entry, size_t bytes);
