/* What the engines share. Each begins its own structure with a `struct engine`. */
#pragma once

#include "base/core/common.h"
#include "kernels/engine.h"

#include <math.h>
#include <stdalign.h>
#include <stdatomic.h>

/* What gives one pair of slopes. A pyramid's box is one of its pixels. */
struct stream_box {
    struct box box;
    int sensor;
    int end_row; /* the count of announced rows that it waits for */
};

/* Places in the frame: of all four pupils for slopes, or of two and then -1 for pixels. */
struct pupil_pixels {
    int at[PYRAMID_PUPILS];
};

/* A pyramid that is divided by its flux after the product, so that it streams. */
struct late_pyramid {
    bool in_use;
    float *references[ENGINE_BANKS]; /* in the user's order */
    float min_fluxes[ENGINE_BANKS];
    float *reference_product;
    uint64_t product_of; /* the loads that it was made from */
    bool divided;        /* the job in hand */
    float scale;         /* of that job; 0 without light */
};

struct side_matrix {
    int rows, columns;
    float *values; /* in the GPU's memory if sides_on_gpu(); NULL unless it is loaded */
};

struct engine {
    const struct engine_backend *backend;
    struct engine_spec spec; /* without its boxes, and with at least one sensor */
    struct engine_info info;
    bool any_pyramid, any_pattern, any_correlation; /* among its sensors */

    /* In the order in which a readout completes them: by end row, sensor and place. An engine
     * keeps the matrix's columns in this order, so that any table of boxes streams like a sorted
     * one. */
    struct stream_box *stream;
    int stream_count;
    struct box bounds[MAX_SENSORS];    /* of each sensor's boxes */
    bool scrambled;                    /* the rows that are announced are not the image's */
    int *slope_indices;                /* each streamed column's place in the user's slope vector */
    struct pupil_pixels *pupil_pixels; /* beside `stream` */

    /* How often each bank was filled. */
    _Atomic uint32_t sensor_loads[ENGINE_BANKS], matrix_loads[ENGINE_BANKS];
    bool plain[ENGINE_BANKS]; /* one sensor, of centroids with neither floor nor weights */
    struct late_pyramid pyramid;

    /* Set by the backend's `create`. */
    void *pixels[ENGINE_SLOTS];
    float *product, *slopes;

    struct side_matrix sides[ENGINE_MAX_SIDES];

    struct engine_job job;
    float fluxes[MAX_SENSORS]; /* set by the `poll` that finds the job done */
    bool started;              /* and not yet finished */

    /* Written by the ingest thread. */
    alignas(CACHE_LINE) _Atomic uint32_t announced[ENGINE_SLOTS];
    alignas(CACHE_LINE) bool borrowed[ENGINE_SLOTS]; /* off the line that is polled */
};

/* Each function does what its namesake in engine.h says. */
struct engine_backend {
    const char *name;
    size_t size;         /* of the engine's own structure, which starts zeroed */
    bool streams;        /* works on a frame before its last row */
    bool reads_resident; /* in single precision, and if sides_on_gpu() */

    /* After a failure `destroy` is called, on whatever was made. */
    bool (*create)(struct engine *engine, struct error *error);
    void (*destroy)(struct engine *engine);
    bool (*load_sensor)(struct engine *engine, int bank, const struct engine_sensor *sensor,
                        struct error *error);
    bool (*load_matrix)(struct engine *engine, int bank, const float *matrix, struct error *error);
    void (*unload_matrix)(struct engine *engine, int bank);                   /* optional */
    void (*announce)(struct engine *engine, int slot, uint32_t announcement); /* optional */
    bool (*borrow)(struct engine *engine, int slot, const struct engine_loan *loans, int count,
                   enum pixel_format format); /* optional */
    void (*start)(struct engine *engine);
    enum engine_progress (*poll)(struct engine *engine);
    bool (*finish)(struct engine *engine);
    const char *(*failure)(struct engine *engine); /* optional */

    /* Optional, for sides_on_gpu(). The first two set and free `values`. */
    bool (*load_side)(struct engine *engine, struct side_matrix *side, const float *matrix,
                      struct error *error);
    void (*unload_side)(struct engine *engine, struct side_matrix *side);
    bool (*multiply_sides)(struct engine *engine, const struct side_product *products, int count);
};

/* stream.c */
bool stream_order(struct engine *engine, const struct box *boxes, struct error *error);
void stream_free(struct engine *engine);

/* sides.c */
bool sides_on_gpu(const struct engine *engine);

/* pyramid.c, for a late pyramid */
bool pyramid_allocate(struct engine *engine, struct error *error);
void pyramid_free(struct engine *engine);
void pyramid_load(struct engine *engine, int bank, const struct engine_sensor *sensor);
void pyramid_divide_product(struct engine *engine);
void pyramid_divide_slopes(struct engine *engine);

/* Before a job for which this is true, a backend that streams multiplies the job's matrix by its
 * reference, and calls the second while that is the engine's product. */
bool pyramid_needs_reference_product(const struct engine *engine);
void pyramid_keep_reference_product(struct engine *engine);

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
    int count = engine->stream_count;
    return count ? engine->stream[count - 1].end_row : 0;
}

/* Changes whenever the job's matrix does, and is never 0. */
static inline uint32_t engine_matrix_load(const struct engine *engine)
{
    return engine->matrix_loads[engine->job.matrix_bank] * ENGINE_BANKS + engine->job.matrix_bank;
}

/* A bad pixel gets a dark of NaN, which every method takes for no light. */
static inline float engine_dark_at(const struct engine_sensor *sensor, size_t pixel)
{
    if (sensor->bad_pixels && sensor->bad_pixels[pixel] != 0)
        return NAN;
    return sensor->dark ? sensor->dark[pixel] : 0;
}

static inline void engine_stream_reference(const struct engine *engine, const float *reference,
                                           float *streamed)
{
    for (int column = 0; column < 2 * engine->stream_count; column++)
        streamed[column] = reference ? reference[engine->slope_indices[column]] : 0;
}

static inline const struct sensor_descriptor *engine_method(const struct engine *engine, int sensor)
{
    return &sensor_methods[engine->spec.sensors[sensor].method];
}

static inline void engine_meanwhile(const struct engine_spec *spec)
{
    if (spec->meanwhile)
        spec->meanwhile(spec->meanwhile_argument);
}

static inline size_t engine_pixel_count(const struct engine *engine)
{
    return (size_t)engine->spec.width * engine->spec.height;
}
