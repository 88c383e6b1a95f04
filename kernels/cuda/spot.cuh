/* Every Shack-Hartmann method but the bare centre of gravity, for the kernels of both engines. */
#pragma once

#include "kernels/bracket.h"
#include "kernels/cuda/correlation.cuh"
#include "kernels/cuda/team.cuh"

/* One sensor's way of measuring, in one bank. */
struct spot_method {
    sensor_method number;
    sensor_levels levels;
    const float *image; /* the pattern, the weights, or null; of the frame's size */

    __device__ spot_method(const device_sensor &bank, int sensor, device_method method)
        : number(static_cast<sensor_method>(method.number)), levels(bank.levels->of_sensor[sensor]),
          image(method.needs_image      ? bank.pattern
                : bank.levels->weighted ? bank.weights
                                        : nullptr)
    {
    }

    __device__ bool is_plain() const
    {
        return number == SENSOR_CENTROID && !image && levels.relative == 0 && levels.brightest == 0;
    }
};

/* For a method that correlates. The teams that have a box are numbered from 0. `boxes` has
 * correlation_bytes() for all those, and none is larger than `largest`. */
struct shift_room {
    int number;
    int2 largest;
    correlated_box *boxes;
};

struct light_range {
    float flux, least, most;

    __device__ light_range operator+(light_range other) const
    {
        return {flux + other.flux, fminf(least, other.least), fmaxf(most, other.most)};
    }
};

__device__ inline tally operator+(tally a, tally b)
{
    return tally_join(a, b);
}

/* Since Ampere a whole warp joins integers in one step. */
__device__ inline tally join_lanes(tally share, int lanes)
{
#if __CUDA_ARCH__ >= 800
    if (lanes == WARP)
        return {__reduce_min_sync(WHOLE_WARP, share.least),
                __reduce_max_sync(WHOLE_WARP, share.most),
                __reduce_add_sync(WHOLE_WARP, share.fainter)};
#endif
    return join_lanes<tally>(share, lanes);
}

/* In a tie the lower order wins. */
struct candidate {
    float value;
    int order;

    __device__ candidate operator+(candidate other) const
    {
        return other.value > value || (other.value == value && other.order < order) ? other : *this;
    }
};

/* `Planes` gives the calibrated `light()` and the method's `image()` at a place. Places are `STEP`
 * apart along a row, and `pitch` down a column. `corner` counts pixels. */
template <typename Team, typename Planes> struct spot {
    Team team;
    Planes planes;
    int corner;
    int2 size;

    __device__ int place(int x, int y) const
    {
        return (corner + x) * Planes::STEP + y * planes.pitch;
    }

    template <typename Sum, typename Part> __device__ Sum sum(Sum nothing, Part part) const
    {
        return team_sum(team, size, nothing,
                        [&](int x, int y) { return part(planes.light(place(x, y))); });
    }

    __device__ light_range measure_light() const
    {
        return sum(light_range{0, INFINITY, 0}, [](float light) {
            return light_range{light, light, light};
        });
    }

    /* Among `pixels`, which `pass(middle)` goes through. */
    template <typename Pass>
    __device__ float bisect(int count, int pixels, light_range seen, Pass pass) const
    {
        bracket found = {};
        if (count < size.x * size.y && !isinf(seen.flux))
            found = {seen.least, seen.most, static_cast<uint32_t>(pixels - 1 - count)};
        while (team.goes_on(found.low < found.high))
            found = bracket_narrow(found, pass(bracket_middle(found)));
        return found.low;
    }

    /* The next light after the `count` brightest, or 0. A small box is held in registers, filled
     * up with pixels of no light. */
    __device__ float light_after(int count, light_range seen) const
    {
        if (!team.holds(size))
            return bisect(count, size.x * size.y, seen, [&](uint32_t middle) {
                return sum(tally{UINT32_MAX, 0, 0},
                           [=](float light) { return tally_of(light, middle); });
            });
        float held[ROWS_AT_ONCE];
#pragma unroll
        for (int y = 0; y < ROWS_AT_ONCE; y++)
            held[y] = team.lane() < size.x && y < size.y ? planes.light(place(team.lane(), y)) : 0;
        return bisect(count, team.lanes * ROWS_AT_ONCE, seen, [&](uint32_t middle) {
            tally share = tally_of(held[0], middle);
#pragma unroll
            for (int y = 1; y < ROWS_AT_ONCE; y++)
                share = share + tally_of(held[y], middle);
            return team.join(share);
        });
    }

    /* Infinite light spoils the slopes, rather than pass for none. */
    __device__ static measurement judge(const spot_method &method, float flux, bool found,
                                        float2 place, float2 reference)
    {
        if (isinf(flux))
            return {flux, make_float2(NAN, NAN)};
        if (flux > method.levels.min_flux && found)
            return {flux, make_float2(place.x - reference.x, place.y - reference.y)};
        return {flux, make_float2(0, 0)};
    }

    __device__ measurement find_centroid(const spot_method &method, float2 reference) const
    {
        light_range seen = measure_light();
        float floor = method.levels.relative * seen.most;
        if (method.levels.brightest > 0)
            floor = fmaxf(floor, light_after(method.levels.brightest, seen));
        moments sum = team_moments(team, size, [&](int x, int y) {
            float weight = method.image ? planes.image(place(x, y)) : 1;
            return fmaxf(planes.light(place(x, y)) - floor, 0.0F) * weight;
        });
        return judge(method, seen.flux, sum.flux > 0,
                     make_float2(sum.x / sum.flux, sum.y / sum.flux), reference);
    }

    /* `values` is at no shift. In a tie that wins, then the first. */
    __device__ float2 find_peak(const float *values, int pitch, int search, bool varies) const
    {
        int2 reach = make_int2(peak_reach(search, size.x), peak_reach(search, size.y));
        const float *first = values - reach.y * pitch - reach.x;
        candidate best = team_sum(team, make_int2(varies ? 2 * reach.x + 1 : 0, 2 * reach.y + 1),
                                  candidate{varies ? *values : 0, -1}, [&](int x, int y) {
                                      return candidate{first[y * pitch + x], y << 8 | x};
                                  });
        if (!varies)
            return {};
        int x = best.order < 0 ? 0 : (best.order & 0xff) - reach.x;
        int y = best.order < 0 ? 0 : (best.order >> 8) - reach.y;
        const float *peak = values + y * pitch + x;
        return make_float2(x + peak_step(peak, 1, pitch), y + peak_step(peak, pitch, 1));
    }

    /* For the whole block. */
    __device__ measurement find_shift(const spot_method &method, float2 reference,
                                      shift_room room) const
    {
        bool works = team.goes_on(size.x > 0), lists = size.x > 0 && team.leads();
        light_range seen = works ? measure_light() : light_range{};
        if (lists)
            room.boxes[room.number] = {corner, size.x, size.y, seen.flux / (size.x * size.y)};
        correlations all = {room.boxes, __syncthreads_count(lists), method.levels.search,
                            room.largest};
        correlate(planes, all);
        __syncthreads();
        if (!works)
            return {};
        int2 span = all.span(size);
        int pitch = all.span(room.largest).x;
        bool varies = seen.least < seen.most;
        float2 shift = find_peak(all.values(room.number) + span.y / 2 * pitch + span.x / 2, pitch,
                                 all.search, varies);
        return judge(method, seen.flux, varies, shift, reference);
    }

    /* Every method is a case here. One that is missing gives slopes that are not numbers. */
    template <bool CORRELATES>
    __device__ measurement measure(const spot_method &method, float2 reference,
                                   shift_room room = {}) const
    {
        switch (method.number) {
        case SENSOR_CENTROID:
            if constexpr (!CORRELATES)
                return find_centroid(method, reference);
            break;
        case SENSOR_CORRELATION:
            if constexpr (CORRELATES)
                return find_shift(method, reference, room);
            break;
        case SENSOR_PYRAMID_SLOPES:
        case SENSOR_PYRAMID_PIXELS:
            break;
        }
        return {0, make_float2(NAN, NAN)};
    }
};
