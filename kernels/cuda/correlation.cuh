/* A block's correlation of several boxes with their patterns, at every shift of the search and one
 * further. A thread takes one shift in x and a run of shifts in y. It goes down a column with the
 * pattern for that run in registers, so two loads feed a product for each shift, and neighbouring
 * threads read neighbouring pixels. */
#pragma once

#include "kernels/cuda/centroid.cuh"
#include "kernels/cuda/sensor.h"

/* With fewer, the multiprocessor waits for loads; more only add to the joining of sums. */
constexpr unsigned BUSY_THREADS = 200;

/* In shared memory: the boxes, then each one's values, `span.x` to a row, from its least shift. */
struct correlations {
    correlated_box *boxes;
    int count, search;
    int2 largest; /* width and height of any */

    __device__ int2 span(int2 size) const
    {
        return make_int2(peak_span(search, size.x), peak_span(search, size.y));
    }

    __device__ float *values(int box) const
    {
        return reinterpret_cast<float *>(boxes + count) + box * span(largest).x * span(largest).y;
    }
};

template <int RUN> struct run_sums {
    float at[RUN];

    __device__ run_sums operator+(run_sums other) const
    {
#pragma unroll
        for (int k = 0; k < RUN; k++)
            other.at[k] += at[k];
        return other;
    }
};

/* A shift is never more than a side. */
__device__ inline int wrap_round(int place, int side)
{
    return place < 0 ? place + side : place >= side ? place - side : place;
}

/* Adds a column of the light times the pattern at `offset` from it, and at the next offsets in y.
 * The mean is left out, so that a bright background costs no precision. Every shift adds in the
 * same order, so those that a pattern cannot tell apart are tied exactly. */
template <int RUN, typename Planes>
__device__ inline void correlate_column(const Planes &planes, const correlated_box &box, int x,
                                        int2 offset, run_sums<RUN> &sums)
{
    int light = (box.corner + x) * Planes::STEP;
    int top = (box.corner + wrap_round(x + offset.x, box.width)) * Planes::STEP;
    int last = top + (box.height - 1) * planes.pitch;
    int next = top + wrap_round(offset.y, box.height) * planes.pitch;
    auto take = [&] {
        float pattern = planes.image(next);
        next = next == last ? top : next + planes.pitch;
        return pattern;
    };
    float window[RUN];
#pragma unroll
    for (int k = 0; k < RUN - 1; k++)
        window[k] = take();
#pragma unroll 1
    for (int rows = box.height;; rows -= RUN)
#pragma unroll
        for (int turn = 0; turn < RUN; turn++, light += planes.pitch) {
            if (turn == rows)
                return;
            window[(turn + RUN - 1) % RUN] = take();
            float factor = planes.light(light) - box.mean;
#pragma unroll
            for (int k = 0; k < RUN; k++)
                sums.at[k] = fmaf(factor, window[(turn + k) % RUN], sums.at[k]);
        }
}

/* Exact for these few tasks, and far quicker than a division of integers. */
__device__ inline unsigned quotient(unsigned a, unsigned b)
{
    return static_cast<unsigned>(__fdividef(a + 0.5F, b));
}

/* Where there are few tasks, neighbouring lanes share out the columns of each. */
template <int RUN, typename Planes>
__device__ inline void correlate_in_runs(const Planes &planes, const correlations &all)
{
    int2 most = all.span(all.largest);
    unsigned of_box = most.x * DIVIDE_UP(most.y, RUN), tasks = all.count * of_box;
    int shift = 0;
    while (shift < 5 && 1 << shift < all.largest.x && tasks << shift < BUSY_THREADS &&
           tasks << shift < blockDim.x)
        shift++;
    int lanes = 1 << shift, lane = threadIdx.x & (lanes - 1);
    for (unsigned i = threadIdx.x; i - i % WARP < tasks << shift; i += blockDim.x) {
        unsigned task = min(i >> shift, tasks - 1), number = quotient(task, of_box);
        unsigned in_box = task - number * of_box, run = quotient(in_box, most.x);
        int column = in_box - run * most.x, row = run * RUN;
        correlated_box box = all.boxes[number];
        int2 span = all.span(make_int2(box.width, box.height));
        bool wanted = i >> shift < tasks && column < span.x && row < span.y;
        run_sums<RUN> sums = {};
#pragma unroll 1
        for (int x = lane; wanted && x < box.width; x += lanes)
            correlate_column(planes, box, x, make_int2(column - span.x / 2, row - span.y / 2),
                             sums);
        sums = join_lanes(sums, lanes);
        /* A shift is the opposite of its offset. */
        float *values = all.values(number) + (span.y - 1 - row) * most.x + span.x - 1 - column;
#pragma unroll
        for (int k = 0; k < RUN; k++)
            if (wanted && lane == 0 && row + k < span.y)
                values[-k * most.x] = sums.at[k];
    }
}

/* Takes the length of run that wastes less. Loads and addresses cost about eight products. */
template <typename Planes>
__device__ inline void correlate(const Planes &planes, const correlations &all)
{
    int rows = all.span(all.largest).y;
    if (DIVIDE_UP(rows, 7) * (7 + 8) < DIVIDE_UP(rows, 11) * (11 + 8))
        correlate_in_runs<7>(planes, all);
    else
        correlate_in_runs<11>(planes, all);
}
