/* Every Shack-Hartmann method but the bare centre of gravity, for the kernels of both engines.
 * A team of threads takes a box, and all its members get the answer. */
#pragma once

#include "kernels/cuda/centroid.cuh"
#include "kernels/cuda/sensor.h"
#include "kernels/peak.h"

constexpr int ROWS_AT_ONCE = 6; /* loaded before any is used */

struct adding {
    __device__ float operator()(float a, float b) const
    {
        return a + b;
    }
};

struct keeping_larger {
    __device__ float operator()(float a, float b) const
    {
        return fmaxf(a, b);
    }
};

/* Joins `value(x, y)` over some columns and rows of a box. A column is joined apart first, which
 * keeps the rounding error of a large box small. */
template <typename Join, typename Value>
__device__ inline float join_share(int2 size, int2 first, int2 stride, float start, Join join,
                                   Value value)
{
    float share = start;
    for (int x = first.x; x < size.x; x += stride.x) {
        float column = start;
        for (int y = first.y; y < size.y; y += ROWS_AT_ONCE * stride.y) {
            float values[ROWS_AT_ONCE];
#pragma unroll
            for (int i = 0; i < ROWS_AT_ONCE; i++)
                values[i] = y + i * stride.y < size.y ? value(x, y + i * stride.y) : start;
#pragma unroll
            for (float one : values)
                column = join(column, one);
        }
        share = join(share, column);
    }
    return share;
}

/* Neighbouring lanes of a warp, a power of two. Teams of one warp may go separate ways. */
struct lane_team {
    int lanes;

    /* Many sums over one box are shared out whole, which saves joining each. */
    __device__ int2 first_task_and_stride() const
    {
        return make_int2(threadIdx.x & (lanes - 1), lanes);
    }

    __device__ lane_team of_task() const
    {
        return {1};
    }

    template <typename Join> __device__ float gather(float share, Join join) const
    {
        unsigned mask = WHOLE_WARP >> (WARP - lanes) << (threadIdx.x % WARP & -lanes);
        for (int distance = lanes / 2; distance > 0; distance /= 2)
            share = join(share, __shfl_xor_sync(mask, share, distance));
        return share;
    }

    template <typename Join, typename Value>
    __device__ float over(int2 size, float start, Join join, Value value) const
    {
        int2 first = make_int2(threadIdx.x & (lanes - 1), 0);
        return gather(join_share(size, first, make_int2(lanes, 1), start, join, value), join);
    }
};

/* A block of WARP warps, which does each task together. */
struct block_team {
    __device__ int2 first_task_and_stride() const
    {
        return make_int2(0, 1);
    }

    __device__ block_team of_task() const
    {
        return {};
    }

    template <typename Join> __device__ float gather(float share, Join) const
    {
        return share;
    }

    template <typename Join, typename Value>
    __device__ float over(int2 size, float start, Join join, Value value) const
    {
        __shared__ float of_warps[WARP];
        int2 first = make_int2(threadIdx.x % WARP, threadIdx.x / WARP);
        lane_team warp = {WARP};
        float share =
            warp.gather(join_share(size, first, make_int2(WARP, WARP), start, join, value), join);
        __syncthreads();
        if (first.x == 0)
            of_warps[first.y] = share;
        __syncthreads();
        return warp.gather(of_warps[first.x], join);
    }
};

template <typename Team, typename Pixel> struct spot {
    Team team;
    int2 size;
    Pixel light;        /* of x and y from the box's corner */
    const float *image; /* the weights, if any, or the pattern, at that corner */
    int image_pitch;

    template <typename Value> __device__ float sum(Value value) const
    {
        return team.over(size, 0.0F, adding(), value);
    }

    template <typename Value> __device__ float largest(Value value) const
    {
        return team.over(size, -INFINITY, keeping_larger(), value);
    }

    /* The next light after the `count` brightest, by bisection. Each bound moves on to the nearest
     * pixel's light, so they soon meet. */
    __device__ float light_after(int count, float peak) const
    {
        float low = 0, high = peak;
        while (low < high) {
            float middle = low + (high - low) / 2;
            middle = middle > low ? middle : high;
            float reaching = sum([&](int x, int y) { return light(x, y) >= middle ? 1.0F : 0.0F; });
            float sign = reaching > count ? -1 : 1;
            float nearest =
                sign * largest([&](int x, int y) {
                    return (light(x, y) >= middle) == (sign < 0) ? sign * light(x, y) : -INFINITY;
                });
            low = sign < 0 ? nearest : low;
            high = sign < 0 ? high : fmaxf(nearest, low);
        }
        return low;
    }

    __device__ bool find_centroid(const sensor_levels &levels, float2 &place) const
    {
        float peak = levels.relative > 0 || levels.brightest > 0 ? largest(light) : 0;
        float floor = levels.relative * peak;
        if (levels.brightest > 0)
            floor = fmaxf(floor, light_after(levels.brightest, peak));
        auto counted = [&](int x, int y) {
            return fmaxf(light(x, y) - floor, 0.0F) * (image ? image[y * image_pitch + x] : 1);
        };
        float total = sum(counted);
        place.x =
            sum([&](int x, int y) { return counted(x, y) * (x - 0.5F * (size.x - 1)); }) / total;
        place.y =
            sum([&](int x, int y) { return counted(x, y) * (y - 0.5F * (size.y - 1)); }) / total;
        return total > 0;
    }

    /* A shift is never more than a side. The mean is left out, so that a bright background costs no
     * precision. */
    __device__ float correlate(float mean, int dx, int dy) const
    {
        auto wrap = [](int at, int side) {
            return at < 0 ? at + side : at >= side ? at - side : at;
        };
        return team.of_task().over(size, 0.0F, adding(), [&](int x, int y) {
            return (light(x, y) - mean) *
                   image[wrap(y - dy, size.y) * image_pitch + wrap(x - dx, size.x)];
        });
    }

    __device__ int2 find_peak(float mean, int reach_x, int reach_y) const
    {
        int2 tasks = team.first_task_and_stride();
        int across = 2 * reach_x + 1, count = across * (2 * reach_y + 1);
        float best = -INFINITY, rank = -INFINITY; /* in a tie no shift wins, then the first */
        for (int i = tasks.x; i < count; i += tasks.y) {
            float value = correlate(mean, i % across - reach_x, i / across - reach_y);
            if (value > best || (value == best && i == count / 2))
                best = value, rank = i == count / 2 ? 1 : -i;
        }
        bool wins = best == team.gather(best, keeping_larger());
        rank = team.gather(wins ? rank : -INFINITY, keeping_larger());
        int peak = rank > 0 || isinf(rank) ? count / 2 : static_cast<int>(-rank);
        return make_int2(peak % across - reach_x, peak / across - reach_y);
    }

    __device__ bool find_shift(const sensor_levels &levels, float flux, float2 &place) const
    {
        if (largest(light) == -largest([&](int x, int y) { return -light(x, y); }))
            return false;
        float mean = flux / (size.x * size.y), about[9] = {};
        int2 peak =
            find_peak(mean, peak_reach(levels.search, size.x), peak_reach(levels.search, size.y));
        int2 tasks = team.first_task_and_stride();
        for (int i = tasks.x; i < 9; i += tasks.y) {
            float value = correlate(mean, peak.x + i % 3 - 1, peak.y + i / 3 - 1);
#pragma unroll
            for (int k = 0; k < 9; k++) /* an index that varies would put them in memory */
                about[k] = k == i ? value : about[k];
        }
#pragma unroll
        for (float &value : about)
            value = team.gather(value, adding());
        place =
            make_float2(peak.x + peak_step(&about[4], 1, 3), peak.y + peak_step(&about[4], 3, 1));
        return true;
    }
};

/* One sensor's way of measuring, in one bank. */
struct spot_method {
    sensor_levels levels;
    bool correlates;
    const float *image; /* of the frame's size, or null */
    int width;

    __device__ spot_method(const device_sensor &bank, int sensor, int method, int frame_width)
        : levels(bank.levels->of_sensor[sensor]), correlates(method == SENSOR_CORRELATION),
          image(correlates              ? bank.pattern
                : bank.levels->weighted ? bank.weights
                                        : nullptr),
          width(frame_width)
    {
    }

    __device__ bool is_plain() const
    {
        return !image && levels.relative == 0 && levels.brightest == 0;
    }

    /* `corner` is the box's place in the frame. */
    template <typename Team, typename Pixel>
    __device__ measurement measure(Team team, int2 size, int corner, float2 reference,
                                   Pixel light) const
    {
        spot<Team, Pixel> box = {team, size, light, image ? image + corner : nullptr, width};
        float flux = box.sum(light);
        float2 place = make_float2(NAN, NAN); /* under infinite light */
        bool lit = flux > levels.min_flux &&
                   (isinf(flux) || (correlates ? box.find_shift(levels, flux, place)
                                               : box.find_centroid(levels, place)));
        return {flux, lit ? make_float2(place.x - reference.x, place.y - reference.y)
                          : make_float2(0, 0)};
    }
};
