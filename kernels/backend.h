/* What the engines share. Each begins its own structure with a `struct engine`. */
#pragma once

#include "base/common.h"
#include "kernels/engine.h"

#include <stdalign.h>
#include <stdatomic.h>

/* A box, and its place in the user's table. */
struct stream_box {
    struct box box;
    int index;
};

struct side_matrix {
    int rows, columns;
    float *values; /* on the host */
};

struct engine {
    const struct engine_backend *backend;
    struct engine_spec spec; /* without its boxes */
    struct engine_info info;

    /* In the order in which a readout completes them: by last row, then by column. An engine keeps
     * the matrix's columns in this order, so that any table of boxes streams like a sorted one. */
    struct stream_box *stream;

    /* Set by the backend's `create`. */
    void *pixels[ENGINE_SLOTS];
    float *product, *slopes;

    struct side_matrix sides[ENGINE_MAX_SIDES];

    struct engine_job job;
    float fluxes[MAX_SENSORS]; /* set by the `poll` that finds the job done */
    bool started;              /* and not yet finished */

    /* Written by the ingest thread. */
    alignas(CACHE_LINE) _Atomic uint32_t announced[ENGINE_SLOTS];
};

/* Each function does what its namesake in engine.h says. */
struct engine_backend {
    const char *name;
    size_t size; /* of the engine's own structure, which starts zeroed */

    /* After a failure `destroy` is called, on whatever was made. */
    bool (*create)(struct engine *engine, struct error *error);
    void (*destroy)(struct engine *engine);
    bool (*load_sensor)(struct engine *engine, int bank, const struct engine_sensor *sensor,
                        struct error *error);
    bool (*load_matrix)(struct engine *engine, int bank, const float *matrix, struct error *error);
    void (*unload_matrix)(struct engine *engine, int bank);                   /* optional */
    void (*announce)(struct engine *engine, int slot, uint32_t announcement); /* optional */
    void (*start)(struct engine *engine);
    enum engine_progress (*poll)(struct engine *engine);
    bool (*finish)(struct engine *engine);
    const char *(*failure)(struct engine *engine); /* optional */
};

bool sides_allocate(struct engine *engine, struct error *error);
void sides_free(struct engine *engine);

extern const struct engine_backend engine_cpu, engine_cuda, engine_cuda_launch;

/* An announcement is one word, so that rows and format are seen together. */
#define ANNOUNCED_FORMAT_SHIFT 16

struct announcement {
    int rows;
    enum pixel_format format;
};

/* What is ready of the present job's frame. */
static inline struct announcement engine_announced(struct engine *engine)
{
    /* Pairs with the release in engine_announce(). */
    uint32_t word =
        atomic_load_explicit(&engine->announced[engine->job.slot], memory_order_acquire);
    return (struct announcement){(int)(word & ((1U << ANNOUNCED_FORMAT_SHIFT) - 1)),
                                 (enum pixel_format)(word >> ANNOUNCED_FORMAT_SHIFT)};
}

static inline int box_end_row(const struct box *box)
{
    return box->y + box->height;
}

/* The rows that the last box needs. */
static inline int engine_rows_needed(const struct engine *engine)
{
    int count = engine->spec.box_count;
    return count ? box_end_row(&engine->stream[count - 1].box) : 0;
}

/* Streamed columns are x, y of the first streamed box, x, y of the second, and so on. This gives
 * a streamed column's place in the user's slope vector, which has every x and then every y. */
static inline int engine_slope_index(const struct engine *engine, int column)
{
    return engine->stream[column / 2].index + column % 2 * engine->spec.box_count;
}
