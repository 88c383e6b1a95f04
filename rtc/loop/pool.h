/* Who holds which of the engine's slots. The ingest thread offers a slot before its frame arrives,
 * so that the output thread can claim it and have the engine waiting on it. Nobody ever waits for
 * a slot, and of the whole frames that nobody has claimed only the newest is kept. */
#pragma once

#include "base/core/common.h"
#include "camera/aortc_camera.h"
#include "kernels/engine.h"

#include <stdalign.h>
#include <stdatomic.h>

#define POOL_NO_SLOT ENGINE_SLOTS
#define POOL_TORN (-1)

enum pool_fate { POOL_FILLING, POOL_WHOLE, POOL_BROKEN };

struct pool_frame {
    uint64_t number;
    enum pixel_format format;
    int64_t pixel_ns, ingested_ns;
    int damaged_before; /* frames, in a row */
    unsigned outages;   /* reads so far that found the camera gone */
};

struct pool_slot {
    alignas(CACHE_LINE) _Atomic enum pool_fate fate;
    struct pool_frame frame;

    /* If the engine reads the cameras' own memory, the frame is whole before its copy here is. */
    bool borrowed;
    int loan_count;
    struct aortc_loan loans[MAX_CAMERAS];

    /* Of the image here, from its top; in the end all, or POOL_TORN. */
    alignas(CACHE_LINE) _Atomic int rows;
    enum pixel_format format; /* of those */
};

struct pool {
    alignas(CACHE_LINE) _Atomic uint32_t holders;
    struct pool_slot slots[ENGINE_SLOTS];
};

void pool_init(struct pool *pool);

/* Ingest thread: take a free slot, offer it, fill it, end it. A NULL frame ends it as broken.
 * pool_end() returns true if an older whole frame was skipped to make room. */
bool pool_is_free(struct pool *pool, int slot);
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

static inline int pool_rows(struct pool *pool, int slot)
{
    /* Pairs with the releases in intake.c. */
    return atomic_load_explicit(&pool->slots[slot].rows, memory_order_acquire);
}
