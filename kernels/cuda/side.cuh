/* A side matrix times a vector, for the kernels of both engines. */
#pragma once

#include "kernels/cuda/centroid.cuh"
#include "kernels/cuda/side.h"

/* For one block. */
__device__ inline void fetch_side_order(const device_sides &sides)
{
    for (int i = threadIdx.x; i <= sides.most_quads; i += blockDim.x)
        reinterpret_cast<int4 *>(sides.order)[i] =
            __ldcv(reinterpret_cast<int4 *>(sides.pinned_order) + i);
}

/* A warp to a row. Neighbouring rows go to different blocks, so that the last few are spread out.
 */
__device__ inline void multiply_side_rows(const device_sides &sides, int block, int blocks)
{
    side_order order = *sides.order;
    auto *matrix = reinterpret_cast<const float4 *>(sides.matrices + order.side * sides.stride);
    auto *vector = reinterpret_cast<const float4 *>(sides.order + 1);
    for (int row = threadIdx.x / WARP * blocks + block; row < order.rows;
         row += blockDim.x / WARP * blocks) {
        const float4 *values = matrix + static_cast<size_t>(row) * order.quads;
        float sum = 0;
#pragma unroll 4
        for (int quad = threadIdx.x % WARP; quad < order.quads; quad += WARP) {
            float4 m = __ldcs(values + quad), v = vector[quad];
            sum += fmaf(m.x, v.x, m.y * v.y) + fmaf(m.z, v.z, m.w * v.w);
        }
        sum = warp_sum(sum);
        if (threadIdx.x % WARP == 0)
            sides.result[row] = sum;
    }
}

/* For one block. Whole lines cross the bus sooner than each row's own value would. */
__device__ inline void return_side_result(const device_sides &sides)
{
    int rows = __ldcg(&sides.order->rows);
    for (int i = threadIdx.x; 4 * i < rows; i += blockDim.x)
        reinterpret_cast<float4 *>(sides.pinned_result)[i] =
            __ldcg(reinterpret_cast<float4 *>(sides.result) + i);
}
