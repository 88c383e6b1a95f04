/* Pixel calibration and the centre of gravity, for the kernels of both engines. */
#pragma once

#include "base/core/pixel.h"
#include "base/layout/box.h"

#include <stdint.h>
#include <string.h>

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;
constexpr int ROWS_AT_ONCE = 8; /* of a column, loaded before any is used */

/* fmaxf makes a NaN 0. */
__device__ inline float calibrate(float raw, float dark, float flat_field, float threshold)
{
    return fmaxf(fmaf(raw - dark, flat_field, -threshold), 0.0F);
}

/* Pixels on the host must not be cached: the rest of their line may not have arrived. */
template <bool ON_HOST, typename Type> __device__ inline Type load_pixel(const Type *pixel)
{
    return ON_HOST ? __ldcv(pixel) : *pixel;
}

/* For all the loads that are to travel together: with a branch on the format at each, every one
 * would wait for the one before. */
template <typename Use>
__device__ inline auto with_typed_pixels(const void *pixels, int format, Use use)
{
    if (format == PIXEL_U16)
        return use(static_cast<const uint16_t *>(pixels));
    if (format == PIXEL_I16)
        return use(static_cast<const int16_t *>(pixels));
    if (format == PIXEL_U8)
        return use(static_cast<const uint8_t *>(pixels));
    return use(static_cast<const float *>(pixels));
}

struct measurement {
    float flux;
    float2 slopes;
};

/* Taken about the box's centre, so that nothing large cancels. */
struct moments {
    float flux, x, y;

    __device__ moments operator+(moments other) const
    {
        return {flux + other.flux, x + other.x, y + other.y};
    }
};

/* One thread's share of a box: every `lanes`th column from `lane`, over the rows from `top` up to
 * `bottom`. `pixel(x, y)` counts from the box's corner. */
template <typename Pixel>
__device__ inline moments share_moments(int width, int height, int lane, int lanes, int top,
                                        int bottom, Pixel pixel)
{
    moments sum = {};
    for (int x = lane; x < width; x += lanes) {
        float flux = 0, moment = 0;
        for (int y = top; y < bottom; y += ROWS_AT_ONCE) {
            float values[ROWS_AT_ONCE], from_centre = y - 0.5F * (height - 1);
#pragma unroll
            for (int i = 0; i < ROWS_AT_ONCE; i++)
                values[i] = y + i < bottom ? pixel(x, y + i) : 0;
#pragma unroll
            for (int i = 0; i < ROWS_AT_ONCE; i++) {
                flux += values[i];
                moment = fmaf(values[i], from_centre + i, moment);
            }
        }
        sum.flux += flux;
        sum.x = fmaf(flux, x - 0.5F * (width - 1), sum.x);
        sum.y += moment;
    }
    return sum;
}

/* Gives each of `lanes` neighbours, a power of two, the sum of their shares. For whole warps. */
template <typename Sum> __device__ inline Sum join_lanes(Sum share, int lanes)
{
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        uint32_t words[sizeof share / sizeof(uint32_t)];
        memcpy(words, &share, sizeof share);
#pragma unroll
        for (uint32_t &word : words)
            word = __shfl_xor_sync(WHOLE_WARP, word, distance);
        Sum other;
        memcpy(&other, words, sizeof other);
        share = share + other;
    }
    return share;
}

__device__ inline float warp_sum(float value)
{
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

/* Gives every thread the block's sum. A barrier must lie between two calls. */
__device__ inline float block_sum(float value)
{
    __shared__ float of_warps[WARP];
    unsigned lane = threadIdx.x % WARP;
    value = warp_sum(value);
    if (lane == 0)
        of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    return warp_sum(lane < blockDim.x / WARP ? of_warps[lane] : 0);
}

__device__ inline measurement centroid_of(moments sum, float2 reference, float min_flux)
{
    if (sum.flux <= min_flux)
        return {sum.flux, make_float2(0, 0)};
    return {sum.flux, make_float2(sum.x / sum.flux - reference.x, sum.y / sum.flux - reference.y)};
}
