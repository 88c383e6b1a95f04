/* Cameras' own memory, registered with CUDA so that the kernel can read frames where they lie. The
 * ingest thread says what it wants, and the launcher makes the calls. */
#pragma once

#include "kernels/engine.h"

#include <stdatomic.h>

/* Each camera's latest memory, and another for each slot. */
#define MOST_PINS (MAX_CAMERAS * (1 + ENGINE_SLOTS))

struct pin {
    const char *start, *on_gpu;
    size_t bytes;
    int *holders;
};

/* The masks have a bit for each pin. */
struct pins {
    struct pin pins[MOST_PINS];
    _Atomic uint32_t taken;                  /* set by the ingest thread, cleared by the launcher */
    _Atomic uint32_t wanted;                 /* the ingest thread's, */
    uint32_t latest, of_slots[ENGINE_SLOTS]; /* and why */
    _Atomic uint32_t tried, registered;      /* the launcher's */
};

/* Ingest thread. Puts in `on_gpu` where the GPU finds each loan's pixels. False while it cannot. */
bool pins_reach(struct pins *pins, int slot, const struct engine_loan *loans, int count,
                const char **on_gpu);
void pins_leave(struct pins *pins, int slot);

/* Any thread: whether the two below have work. */
static inline bool pins_due(const struct pins *pins)
{
    return pins->taken & pins->wanted & ~pins->tried;
}

static inline bool pins_unwanted(const struct pins *pins)
{
    uint32_t taken = pins->taken;
    return taken & ~pins->wanted;
}

/* The launcher, on the engine's device. Releasing waits for the end of any kernel that runs. */
void pins_register(struct pins *pins);
void pins_release(struct pins *pins);
