/* A side matrix times a vector, for the kernels of both engines. */
#pragma once

#include "kernels/cuda/centroid.cuh"
#include "kernels/cuda/ordering.cuh"
#include "kernels/cuda/side.h"

constexpr int FEWEST_LANES = 8; /* to a row: they read a whole line */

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

/* The vectors lie `stride` quads apart. */
template <int VECTORS>
__device__ inline void share_of_row(float (&sums)[VECTORS], const float4 *row, const float4 *vector,
                                    int stride, int quads, int lanes)
{
    constexpr int QUADS_AT_ONCE =
        VECTORS == 1 ? 6 : 4; /* loaded before any is used; more would spill */
    for (int first = threadIdx.x & (lanes - 1); first < quads; first += QUADS_AT_ONCE * lanes) {
        float4 m[QUADS_AT_ONCE] = {};
#pragma unroll
        for (int k = 0; k < QUADS_AT_ONCE; k++)
            if (first + k * lanes < quads)
                m[k] = __ldcs(row + first + k * lanes);
#pragma unroll
        for (int n = 0; n < VECTORS; n++) {
            float part = 0;
#pragma unroll
            for (int k = 0; k < QUADS_AT_ONCE; k++) {
                float4 v = vector[n * stride + min(first + k * lanes, quads - 1)];
                part += fmaf(m[k].x, v.x, m[k].y * v.y) + fmaf(m[k].z, v.z, m[k].w * v.w);
            }
            sums[n] += part;
        }
    }
}

/* A team of lanes takes a row, and multiplies it by VECTORS vectors; with a `shift` of 1 the teams
 * take turns at two matrices. A team has so few lanes that all of the block's rows go at once: a
 * second, thin round could not keep the memory busy. */
template <int VECTORS>
__device__ inline void multiply_by_teams(const device_sides &sides, int shift, int first_row,
                                         int rows, float *result)
{
    int stride = 1 + sides.most_quads, teams = rows << shift;
    int threads = blockDim.x, lanes = WARP;
    while (lanes > FEWEST_LANES && teams * lanes > threads)
        lanes /= 2;
    const side_order *order = sides.orders + (threadIdx.x / lanes & shift) * stride;
    side_order mine = *order;
    for (int first = 0; first < teams; first += threads / lanes) {
        int team = first + threadIdx.x / lanes, row = first_row + (team >> shift);
        bool exists = team < teams && row < mine.rows;
        float shares[VECTORS] = {};
        share_of_row(
            shares,
            reinterpret_cast<const float4 *>(mine.matrix) + static_cast<size_t>(row) * mine.quads,
            reinterpret_cast<const float4 *>(order + 1), stride, exists ? mine.quads : 0, lanes);
#pragma unroll
        for (int n = 0; n < VECTORS; n++) {
            float sum = join_lanes(shares[n], lanes);
            if (exists && threadIdx.x % lanes == 0)
                result[team * VECTORS + n] = sum;
        }
    }
}

/* A matrix that two products share is read once. Whole lines cross the bus sooner than each row's
 * own value would. */
__device__ inline void multiply_side_rows(const device_sides &sides, int count, int block)
{
    static_assert(SIDES_AT_ONCE == 2, "`shift` divides by the count");
    int shift = count - 1;
    side_order last = sides.orders[shift * (1 + sides.most_quads)];
    int rows = DIVIDE_UP(max(sides.orders->rows, last.rows), sides.blocks);
    int words = ROUND_UP(rows << shift, PRODUCT_LINE_WORDS);
    float *result = sides.result + block * words;
    if (shift && last.matrix == sides.orders->matrix)
        multiply_by_teams<2>(sides, 0, block * rows, rows, result);
    else
        multiply_by_teams<1>(sides, shift, block * rows, rows, result);
    __syncthreads();
    for (int i = threadIdx.x; i < words; i += blockDim.x)
        store_to_host(sides.pinned_result, block * words + i, result_word(result[i]));
}
