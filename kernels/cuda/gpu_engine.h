/* What both CUDA engines are built on: the GPU, the pinned pool and the sensor banks. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/gpu.h"
#include "kernels/cuda/product.h"
#include "kernels/cuda/sensor.h"

struct gpu_engine {
    struct engine engine;
    struct gpu gpu;
    struct device_sensor sensors[ENGINE_BANKS];
    void *sensor_staging, *matrix_staging;          /* apart, as the two may load at once */
    alignas(CACHE_LINE) struct product_inbox inbox; /* the output thread's */
};

bool gpu_engine_create(struct gpu_engine *shared, struct error *error);
bool gpu_engine_create_inbox(struct gpu_engine *shared, int pieces, int piece_values,
                             struct error *error);
bool gpu_engine_load_sensor(struct engine *engine, int bank, const struct engine_sensor *sensor,
                            struct error *error);

void gpu_engine_destroy(struct gpu_engine *shared); /* once drained */

/* Waits for the work stream. If it hangs, says so and returns false: then nothing may be freed. */
bool gpu_engine_drain(struct gpu_engine *shared);

static inline size_t engine_pixel_count(const struct engine *engine)
{
    return (size_t)engine->spec.width * engine->spec.height;
}
