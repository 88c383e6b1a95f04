/* Threads that take a box together. Lanes take its columns, and all get the answer. Every thread of
 * a warp goes the same way, since shuffles among a part of one are taken in turns: a team that has
 * nothing to do is given a box of no size. */
#pragma once

#include "kernels/cuda/centroid.cuh"

/* Neighbouring lanes of a warp, a power of two. */
struct lane_team {
    int lanes;

    __device__ int lane() const
    {
        return threadIdx.x & (lanes - 1);
    }

    __device__ bool leads() const
    {
        return lane() == 0;
    }

    /* This thread's first, and the one after its last. */
    __device__ int2 rows(int height) const
    {
        return make_int2(0, height);
    }

    template <typename Sum> __device__ Sum join(Sum share) const
    {
        return join_lanes(share, lanes);
    }

    /* Whether this team must go on, for itself or for one beside it. */
    __device__ bool goes_on(bool unfinished) const
    {
        return __any_sync(WHOLE_WARP, unfinished);
    }

    /* Whether each lane has one short column at most, here and in the teams beside. */
    __device__ bool holds(int2 size) const
    {
        return !goes_on(size.x > lanes || size.y > ROWS_AT_ONCE);
    }
};

/* A block of WARP warps, each with a band of rows. */
struct block_team {
    static constexpr int lanes = WARP;

    __device__ int lane() const
    {
        return threadIdx.x % WARP;
    }

    __device__ bool leads() const
    {
        return threadIdx.x == 0;
    }

    __device__ int2 rows(int height) const
    {
        int band = (height + WARP - 1) / WARP, top = threadIdx.x / WARP * band;
        return make_int2(top, min(top + band, height));
    }

    template <typename Sum> __device__ Sum join(Sum share) const
    {
        __shared__ Sum of_warps[WARP];
        share = join_lanes(share, WARP);
        __syncthreads();
        if (lane() == 0)
            of_warps[threadIdx.x / WARP] = share;
        __syncthreads();
        return join_lanes(of_warps[lane()], WARP);
    }

    __device__ bool goes_on(bool unfinished) const
    {
        return unfinished;
    }

    __device__ bool holds(int2) const
    {
        return false;
    }
};

template <typename Team, typename Pixel>
__device__ inline moments team_moments(Team team, int2 size, Pixel pixel)
{
    int2 rows = team.rows(size.y);
    return team.join(share_moments(size.x, size.y, team.lane(), team.lanes, rows.x, rows.y, pixel));
}

/* Adds up `part(x, y)` over a box. A column is added up apart first, which keeps the rounding error
 * of a large box small. */
template <typename Team, typename Sum, typename Part>
__device__ inline Sum team_sum(Team team, int2 size, Sum nothing, Part part)
{
    int2 rows = team.rows(size.y);
    Sum share = nothing;
#pragma unroll 1
    for (int x = team.lane(); x < size.x; x += team.lanes) {
        Sum column = nothing;
        int y = rows.x;
#pragma unroll 1
        for (; y + 3 < rows.y; y += 4)
            column = column + ((part(x, y) + part(x, y + 1)) + (part(x, y + 2) + part(x, y + 3)));
        if (y + 1 < rows.y)
            column = column + (part(x, y) + part(x, y + 1)), y += 2;
        share = share + (y < rows.y ? column + part(x, y) : column);
    }
    return team.join(share);
}
