/* Who holds which of the engine's slots. The ingest thread offers a slot before its frame arrives,
 * so that the output thread can claim it and have the engine waiting on it. Nobody ever waits for
 * a slot, and of the whole frames that nobody has claimed only the newest is kept. */
#pragma once

#include "base/core/common.h"
#include "kernels/engine.h"

#include <stdalign.h>
#include <stdatomic.h>

#define POOL_NO_SLOT ENGINE_SLOTS

enum pool_fate { POOL_FILLING, POOL_WHOLE, POOL_BROKEN };

struct pool_frame {
    uint64_t number;
    enum pixel_format format;
    int64_t pixel_ns, ingested_ns;
    int damaged_before; /* frames, in a row */
    unsigned outages;   /* reads so far that found the camera gone */
};

struct pool {
    alignas(CACHE_LINE) _Atomic uint32_t holders;
    struct {
        alignas(CACHE_LINE) _Atomic enum pool_fate fate;
        struct pool_frame frame;
    } slots[ENGINE_SLOTS];
};

void pool_init(struct pool *pool);

/* Ingest thread: take a free slot, offer it, fill it, end it. A NULL frame ends it as broken.
 * pool_end() returns true if an older whole frame was skipped to make room. */
int pool_free_slot(struct pool *pool);
void pool_offer(struct pool *pool, int slot);
bool pool_end(struct pool *pool, int slot, const struct pool_frame *frame);

/* Output thread: gives up the slot that it held, which must have ended, and claims the waiting
 * frame, else the one on offer, else POOL_NO_SLOT. */
int pool_claim(struct pool *pool);

static inline enum pool_fate pool_fate(struct pool *pool, int slot)
{
    /* Pairs with the release in pool_end(). */
    return atomic_load_explicit(&pool->slots[slot].fate, memory_order_acquire);
}
