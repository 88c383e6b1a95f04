/* Seeded random calibrations and frames, with the answers worked out in float64 by code that
 * shares nothing with the engines:
 *
 *     struct scene *scene = scene_create(layout_named("lab"), seed);
 *     struct scene_frame *frame = scene_frame_create(scene, PIXEL_U16);
 *     ... give frame->pixels to an engine made from scene_spec() and scene_load() ...
 *     scene_assert_answer(scene, frame, engine_slopes(engine), engine_product(engine));
 */
#pragma once

#include "kernels/engine.h"
#include "tests/support/layout.h"

#define SLOPE_TOLERANCE_PX 1e-4
#define PRODUCT_TOLERANCE 1e-5
#define FLUX_TOLERANCE 1e-5

struct scene {
    struct layout layout;
    int slope_count;
    float *dark, *flat_field, *reference;
    struct engine_sensor sensor; /* points to those three, until a test changes it */
    float *matrix;               /* (actuators, slopes); the product is of order 1 */
    struct random random;
};

struct scene_frame {
    enum pixel_format format;
    float *values; /* (height, width) */

    /* These follow from the values. */
    void *pixels;
    size_t row_bytes;
    double *slopes, *product;
    double product_norm; /* what an error in the product is relative to */
    double fluxes[MAX_SENSORS];
};

/* Takes over the layout's boxes. */
struct scene *scene_create(struct layout layout, uint64_t seed);
void scene_destroy(struct scene *scene); /* takes NULL */

/* Draws a new calibration and a new matrix. */
void scene_recalibrate(struct scene *scene);

struct engine_spec scene_spec(const struct scene *scene, const char *engine_name);
void scene_load(const struct scene *scene, struct engine *engine, int sensor_bank, int matrix_bank);

/* Each is another random frame, solved. */
struct scene_frame *scene_frame_create(struct scene *scene, enum pixel_format format);
void scene_frame_destroy(struct scene_frame *frame);

/* Call it again after changing the frame's values or the scene. */
void scene_solve(const struct scene *scene, struct scene_frame *frame);

/* The largest error in pixels, and the relative 2-norm of the error. NaN if any value is NaN, so
 * compare with `error <= tolerance`. Safe on any thread. */
double scene_slope_error(const struct scene *scene, const struct scene_frame *frame,
                         const float *slopes);
double scene_product_error(const struct scene *scene, const struct scene_frame *frame,
                           const float *product);

void scene_assert_answer(const struct scene *scene, const struct scene_frame *frame,
                         const float *slopes, const float *product);
