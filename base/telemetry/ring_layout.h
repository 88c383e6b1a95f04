/* A ring's bytes, for ring.c and ring_foreign.c. docs/reference/telemetry.md describes them. */
#pragma once

#include "base/core/common.h"
#include "base/telemetry/ring.h"

#include <stdalign.h>
#include <stdatomic.h>

#define RING_MAGIC "AORTCRNG"
#define RING_VERSION 1

#ifdef __SANITIZE_THREAD__ /* which does not take fences */
#define RING_FENCE(order) atomic_signal_fence(order)
#else
#define RING_FENCE(order) atomic_thread_fence(order)
#endif

enum ending { ENDING_NONE, ENDING_STOPPED, ENDING_REPLACED };

struct header {
    char magic[8];
    uint32_t version;
    _Atomic uint32_t closed; /* enum ending */
    uint64_t entry_bytes, slot_bytes, capacity;
    struct ring_geometry geometry;
    alignas(CACHE_LINE) _Atomic uint64_t count;
};

struct slot {
    _Atomic uint64_t stamp; /* the entry's index + 1, or 0 while it is being written */
    _Atomic uint64_t rows;  /* of a frame that is being written: those that are final; optional */
    alignas(CACHE_LINE) unsigned char entry[];
};

/* Whether it is a ring's, and fits a file of that size. Give it a copy: the original can change. */
bool ring_check_header(const struct header *header, size_t file_bytes, struct error *error);
