/* What both CUDA engines are built on: the GPU, the pinned pool and the sensor banks. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/gpu.h"
#include "kernels/cuda/product.h"
#include "kernels/cuda/sensor.h"
#include "kernels/cuda/side.h"

struct gpu_engine {
    struct engine engine;
    struct gpu gpu;
    struct device_sensor sensors[ENGINE_BANKS];
    struct device_sides sides;
    void *pupil_pixels; /* the engine's table, on the GPU */
    float *kept;        /* room for each streamed pair of a pyramid, while its flux is added up */
    void *sensor_staging, *matrix_staging; /* apart, as they may load at once */

    /* The output thread's. In pinned memory the shares of the flux follow the product, each
     * with a value for every sensor. */
    alignas(CACHE_LINE) struct product_inbox product;
    struct product_inbox flux, side;
};

bool gpu_engine_create(struct gpu_engine *shared, struct error *error);

/* Once the product and the flux have their shapes. */
bool gpu_engine_create_inboxes(struct gpu_engine *shared, struct error *error);
size_t gpu_engine_inbox_bytes(const struct gpu_engine *shared);
void gpu_engine_expect(struct gpu_engine *shared);

/* Whether the product and the flux have come. */
bool gpu_engine_take(struct gpu_engine *shared);

bool gpu_engine_load_sensor(struct engine *engine, int bank, const struct engine_sensor *sensor,
                            struct error *error);

void gpu_engine_destroy(struct gpu_engine *shared); /* once drained */

/* Waits for the work stream. If it hangs, says so and returns false: then nothing may be freed. */
bool gpu_engine_drain(struct gpu_engine *shared);

/* gpu_sides.c. The work of `blocks` blocks lies between the order and the taking, which
 * follows product_take() of `side`. */
bool gpu_sides_create(struct gpu_engine *shared, int blocks, struct error *error);
bool gpu_sides_load(struct engine *engine, struct side_matrix *side, const float *matrix,
                    struct error *error);
void gpu_sides_unload(struct engine *engine, struct side_matrix *side);
void gpu_sides_order(struct gpu_engine *shared, const struct side_product *products, int count);
void gpu_sides_take(const struct gpu_engine *shared, const struct side_product *products,
                    int count);
