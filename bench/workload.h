/* One system to measure: its geometry, its arrays, and every frame that its camera will deliver. */
#pragma once

#include "base/layout/readout_order.h"
#include "bench/cores.h"
#include "bench/sensors.h"
#include "rtc/loop/loop.h"

#define WORKLOAD_NAME_BYTES (3 * 256)

struct workload {
    char name[WORKLOAD_NAME_BYTES]; /* printable UTF-8 */
    const char *sensor;             /* of a named size; else NULL */
    double rate_hz;
    struct loop_spec spec;  /* without devices and threads; every array is there */
    const uint16_t *noise;  /* rows are cut from this */
    const uint16_t **scene; /* or NULL: each row's, added to a quarter of the noise */
    struct sky *sky;        /* or NULL: draws the frames instead, and sees the mirror */
    double worst_row;       /* the largest sum of magnitudes in a row of the matrix */

    int raw_width, raw_height; /* of what the camera sends */
    const float *indices;      /* its pixel map, or NULL */
    const char *order;

    struct pixel_map *owned_map;
    void *owned[20];
    int owned_count;
};

/* After either, and also after a failure, call workload_free(). */
bool workload_from_size(struct workload *workload, const struct size *size,
                        const struct sensor_kind *kind, bool shuffle, const struct cores *cores,
                        struct error *error);

/* Keeps the spec's arrays, and makes up those that it lacks. The law and the limits are the
 * benchmark's own, since random pixels must clip no actuator. */
bool workload_from_spec(struct workload *workload, const char *name, const struct loop_spec *spec,
                        bool shuffle, const struct cores *cores, struct error *error);

/* Has the camera send its pixels in another order; or as a map says, which may be NULL. */
bool workload_reorder(struct workload *workload, enum readout_order order, struct error *error);
bool workload_follow_map(struct workload *workload, const struct pixel_map *map,
                         struct error *error);

void workload_free(struct workload *workload);

/* Zeroed memory that goes with the workload, or NULL. */
void *workload_own(struct workload *workload, size_t count, size_t size);

/* Gives an array that is NULL random values. False if out of memory. */
bool workload_make_up(struct workload *workload, const float **array, size_t count, double low,
                      double high);

/* Writes rows `first_row` up to `end_row` of a raw frame to their place in `pixels`. Real-time
 * safe. */
void workload_draw(const struct workload *workload, uint64_t frame, int first_row, int end_row,
                   uint16_t *pixels);

static inline size_t workload_pixels(const struct workload *workload)
{
    return (size_t)workload->spec.engine.width * workload->spec.engine.height;
}

static inline size_t workload_slopes(const struct workload *workload)
{
    return engine_slope_count(&workload->spec.engine);
}

static inline size_t workload_actuators(const struct workload *workload)
{
    return workload->spec.engine.actuators;
}

static inline size_t workload_matrix_bytes(const struct workload *workload,
                                           enum engine_precision precision)
{
    return workload_actuators(workload) * workload_slopes(workload) *
           (precision == ENGINE_FP16 ? 2 : 4);
}
