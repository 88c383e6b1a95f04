/* A side matrix times a vector, for the kernels of both engines. */
#pragma once

#include "kernels/cuda/centroid.cuh"
#include "kernels/cuda/ordering.cuh"
#include "kernels/cuda/side.h"

constexpr int QUADS_AT_ONCE = 6; /* of a row, loaded by a thread before any is used */
constexpr int FEWEST_LANES = 8;  /* to a row: they read a whole line */

/* For one block. Several loads of each thread cross the bus together. */
__device__ inline void fetch_side_orders(const device_sides &sides, int count)
{
    constexpr int AT_ONCE = 3;
    int threads = blockDim.x, end = count * (1 + sides.most_quads);
    for (int first = threadIdx.x; first < end; first += AT_ONCE * threads) {
        int4 quads[AT_ONCE] = {};
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            if (first + k * threads < end)
                quads[k] =
                    __ldcv(reinterpret_cast<int4 *>(sides.pinned_orders) + first + k * threads);
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            if (first + k * threads < end)
                reinterpret_cast<int4 *>(sides.orders)[first + k * threads] = quads[k];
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
 * the memory busy. Two products take turns, so that a matrix which they share is read once. Whole
 * lines cross the bus sooner than each row's own value would. */
__device__ inline void multiply_side_rows(const device_sides &sides, int count, int block)
{
    static_assert(SIDES_AT_ONCE == 2, "`shift` divides by the count");
    int shift = count - 1, stride = 1 + sides.most_quads;
    int rows = DIVIDE_UP(max(sides.orders->rows, sides.orders[shift * stride].rows), sides.blocks);
    int values = rows << shift, words = ROUND_UP(values, PRODUCT_LINE_WORDS);
    int threads = blockDim.x, lanes = WARP;
    while (lanes > FEWEST_LANES && values * lanes > threads)
        lanes /= 2;
    const side_order *order = sides.orders + (threadIdx.x / lanes & shift) * stride;
    side_order mine = *order;
    float *result = sides.result + block * words;
    for (int first = 0; first < values; first += threads / lanes) {
        int value = first + threadIdx.x / lanes, row = block * rows + (value >> shift);
        bool exists = value < values && row < mine.rows;
        float share = share_of_row(
            reinterpret_cast<const float4 *>(mine.matrix) + static_cast<size_t>(row) * mine.quads,
            reinterpret_cast<const float4 *>(order + 1), exists ? mine.quads : 0, lanes);
        float sum = join_lanes(share, lanes);
        if (exists && threadIdx.x % lanes == 0)
            result[value] = sum;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < words; i += threads)
        store_to_host(sides.pinned_result, block * words + i, result_word(result[i]));
}
