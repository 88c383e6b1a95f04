/* The threads of the CPU engine: its caller, who is member 0, and the workers. */
#pragma once

#include "base/os/event.h"
#include "kernels/cpu/methods.h"
#include "kernels/cpu/warm.h"

/* The work that some new rows allow. */
struct step {
    struct exposure exposure;
    struct tiled_matrix matrix;
    struct span boxes;
};

/* How far the work has come. It has one writer and a cache line to itself, and moves on by two
 * with each step: one for measuring, one for multiplying. */
struct tally {
    alignas(CACHE_LINE) _Atomic uint32_t stage;
    /* Of a member's share of the boxes; here they cost the caller no further line. */
    float fluxes[MAX_SENSORS];
};

struct member {
    struct tally done;
    struct workers *workers;
    int number;
    bool spins;
    struct span tiles; /* always the same, so they stay in this member's cache where they fit */
    int warm_columns;  /* how many of their columns do fit */
    struct measurer measurer;
    struct thread thread;
};

struct workers {
    /* Set before workers_start(). */
    const struct routines *routines;
    float *slopes, *product;

    int size;
    size_t cache_bytes;
    bool has_sleepers;
    atomic_bool stopping;

    struct tally ordered;
    struct step step; /* the latest ordered */

    alignas(CACHE_LINE) struct event order_given, part_done;
    struct member members[1 + ENGINE_MAX_WORKERS];
};

/* Reports on the workers in the engine's `info`. Call workers_stop() after a failure too. */
bool workers_start(struct workers *workers, struct engine *engine, struct error *error);
void workers_stop(struct workers *workers);

/* Measures the step's boxes, and adds their columns to the product and their light to `fluxes`.
 * Returns when all is done. */
void workers_run(struct workers *workers, const struct step *step, double fluxes[MAX_SENSORS]);

/* Prepares the caller for the step after this one. Returns false if the lull ended first. */
bool workers_warm(const struct workers *workers, const struct step *step, int frame_height,
                  struct lull lull);
