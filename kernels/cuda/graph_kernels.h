/* The kernels of the cuda-launch engine's graph, beside cuBLAS's. */
#pragma once

#include "base/box.h"
#include "kernels/cuda/sensor.h"

#include <cuda_runtime_api.h>

/* Everything is on the GPU. */
struct slopes_arguments {
    const void *pixels;
    int format, width;
    const struct box *boxes; /* in streamed order, like the reference */
    const int *indices;      /* their places in the user's table */
    int box_count;
    int lanes; /* threads to a box: a power of two, at most a warp */
    struct device_sensor sensor;
    float *slopes; /* in the user's order */
    float *fluxes; /* a share from each block */
};

#define SLOPES_THREADS 128

static inline int slopes_block_count(const struct slopes_arguments *arguments)
{
    return (arguments->box_count * arguments->lanes + SLOPES_THREADS - 1) / SLOPES_THREADS;
}

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t slopes_launch(const struct slopes_arguments *arguments, cudaStream_t stream);

/* A kernel that does nothing. */
cudaError_t idle_launch(cudaStream_t stream);

/* Copies whole cache lines to pinned memory. For so few, it is sooner than the copy engine. */
cudaError_t copy_back_launch(void *pinned, const void *source, size_t bytes, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
