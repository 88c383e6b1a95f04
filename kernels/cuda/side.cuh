/* A side matrix times a vector, for the kernels of both engines. */
#pragma once

#include "kernels/cuda/centroid.cuh"
#include "kernels/cuda/ordering.cuh"
#include "kernels/cuda/side.h"

constexpr int QUADS_AT_ONCE = 6; /* of a row, loaded by a thread before any is used */
constexpr int FEWEST_LANES = 8;  /* to a row: they read a whole line */

/* For one block. Two loads of each thread cross the bus together. */
__device__ inline void fetch_side_order(const device_sides &sides)
{
    auto *from = reinterpret_cast<const int4 *>(sides.pinned_order);
    auto *to = reinterpret_cast<int4 *>(sides.order);
    for (int i = threadIdx.x; i <= sides.most_quads; i += 2 * blockDim.x) {
        int other = i + blockDim.x;
        int4 first = __ldcv(from + i), second = other <= sides.most_quads ? __ldcv(from + other) : first;
        to[i] = first;
        if (other <= sides.most_quads)
            to[other] = second;
    }
}

__device__ inline float share_of_row(const float4 *row, const float4 *vector, int quads, int lanes)
{
    float sum = 0;
    for (int first = threadIdx.x & (lanes - 1); first < quads; first += QUADS_AT_ONCE * lanes) {
        float4 m[QUADS_AT_ONCE] = {};
#pragma unroll
        for (int k = 0; k < QUADS_AT_ONCE; k++)
            if (first + k * lanes < quads)
                m[k] = __ldcs(row + first + k * lanes);
        float part = 0;
#pragma unroll
        for (int k = 0; k < QUADS_AT_ONCE; k++) {
            float4 v = vector[min(first + k * lanes, quads - 1)];
            part += fmaf(m[k].x, v.x, m[k].y * v.y) + fmaf(m[k].z, v.z, m[k].w * v.w);
        }
        sum += part;
    }
    return sum;
}

/* A row has so few lanes that all of the block's go at once: a second, thin round could not keep
 * the memory busy. Whole lines cross the bus sooner than each row's own value would. */
__device__ inline void multiply_side_rows(const device_sides &sides, int block)
{
    side_order order = *sides.order;
    int rows = DIVIDE_UP(order.rows, sides.blocks), words = ROUND_UP(rows, PRODUCT_LINE_WORDS);
    int threads = blockDim.x, lanes = WARP;
    while (lanes > FEWEST_LANES && rows * lanes > threads)
        lanes /= 2;
    float *result = sides.result + block * words;
    for (int first = 0; first < rows; first += threads / lanes) {
        int mine = first + threadIdx.x / lanes;
        size_t row = block * rows + mine;
        bool exists = mine < rows && row < order.rows;
        float share = share_of_row(reinterpret_cast<const float4 *>(order.matrix) + row * order.quads,
                                   reinterpret_cast<const float4 *>(sides.order + 1),
                                   exists ? order.quads : 0, lanes);
        float sum = join_lanes(share, lanes);
        if (exists && threadIdx.x % lanes == 0)
            result[mine] = sum;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < words; i += threads)
        store_to_host(sides.pinned_result, block * words + i, result_word(result[i]));
}
