/* The kernels of the cuda-launch engine's graph, beside cuBLAS's. */
#pragma once

#include "base/layout/box.h"
#include "kernels/cuda/product.h"
#include "kernels/cuda/sensor.h"
#include "kernels/cuda/side.h"

#include <cuda_runtime_api.h>

struct graph_box {
    struct box box;
    int streamed;  /* its place in streamed order, which is the reference's */
    int slopes[2]; /* their places in the user's order */
};

/* For one sensor. Everything is on the GPU. */
struct slopes_arguments {
    const void *pixels;
    int format, width;
    int number, sensor_count;
    struct device_method method;
    const struct graph_box *boxes;
    int box_count;
    int lanes;           /* threads to a box: a power of two, at most a warp */
    int widest, tallest; /* box */
    const int4 *pupil_pixels;
    float2 *kept;
    struct device_sensor sensor;
    float *slopes;
    float *fluxes; /* (blocks, sensors) */
};

#define SLOPES_THREADS 128

static inline int slopes_block_count(const struct slopes_arguments *arguments)
{
    if (arguments->method.pyramid)
        return 1;
    return (arguments->box_count * arguments->lanes + SLOPES_THREADS - 1) / SLOPES_THREADS;
}

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t slopes_launch(const struct slopes_arguments *arguments, cudaStream_t stream);

/* From the pinned order to the pinned result. */
cudaError_t side_launch(const struct device_sides *sides, int count, cudaStream_t stream);

/* A kernel that does nothing. */
cudaError_t idle_launch(cudaStream_t stream);

/* Copies whole cache lines to pinned memory. For so few, it is sooner than the copy engine. */
cudaError_t copy_back_launch(struct polled_words *pinned, const void *source, size_t bytes,
                             cudaStream_t stream);

#ifdef __cplusplus
}
#endif
