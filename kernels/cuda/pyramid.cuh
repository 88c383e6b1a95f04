/* The pyramid's arithmetic, for the kernels of both engines. */
#pragma once

#include "kernels/cuda/centroid.cuh"
#include "kernels/cuda/sensor.h"

/* What a pair of values is made from, but for the raw pixels: all four pupils' for slopes, or two
 * for pixels. */
struct pupil_place {
    int at[PYRAMID_PUPILS];
    float dark[PYRAMID_PUPILS], flat_field[PYRAMID_PUPILS];
    bool alone;

    __device__ pupil_place(const device_sensor &sensor, int4 pixels) : alone(pixels.z < 0)
    {
        at[0] = pixels.x, at[1] = pixels.y, at[2] = pixels.z, at[3] = pixels.w;
#pragma unroll
        for (int i = 0; i < PYRAMID_PUPILS; i++) {
            dark[i] = at[i] < 0 ? NAN : __ldcg(sensor.dark + at[i]);
            flat_field[i] = at[i] < 0 ? 0 : __ldcg(sensor.flat_field + at[i]);
        }
    }

    /* The values before their division. */
    template <bool ON_HOST>
    __device__ measurement compare(const void *pixels, int format, float threshold) const
    {
        float p[PYRAMID_PUPILS];
        with_typed_pixels(pixels, format, [&](auto *typed) {
            decltype(load_pixel<ON_HOST>(typed)) raw[PYRAMID_PUPILS] = {};
#pragma unroll
            for (int i = 0; i < PYRAMID_PUPILS; i++)
                if (at[i] >= 0)
                    raw[i] = load_pixel<ON_HOST>(typed + at[i]);
#pragma unroll
            for (int i = 0; i < PYRAMID_PUPILS; i++)
                p[i] = calibrate(raw[i], dark[i], flat_field[i], threshold);
        });
        return {(p[0] + p[1]) + (p[2] + p[3]),
                alone ? make_float2(p[0], p[1])
                      : make_float2((p[1] - p[0]) + (p[3] - p[2]), (p[2] - p[0]) + (p[3] - p[1]))};
    }
};

/* For one block: a whole pyramid of `count` pairs, divided by its flux. `compare(i)` gives a pair,
 * `kept` has room for all, and `publish(i, slopes)` takes them. Returns the flux. */
template <typename Compare, typename Publish>
__device__ inline float divide_pyramid(int count, device_method method, float min_flux,
                                       const float2 *reference, float2 *kept, Compare compare,
                                       Publish publish)
{
    float flux = 0;
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        measurement pair = compare(i);
        kept[i] = pair.slopes;
        flux += pair.flux;
    }
    flux = block_sum(flux);
    float mean = flux / (method.number == SENSOR_PYRAMID_PIXELS ? count / 2 : count);
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        float2 values = kept[i], zero = __ldcg(reference + i);
        publish(i, mean > min_flux ? make_float2(values.x / mean - zero.x, values.y / mean - zero.y)
                                   : make_float2(0, 0));
    }
    return flux;
}
