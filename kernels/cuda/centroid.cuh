/* Pixel calibration and the centre of gravity, for the kernels of both engines. */
#pragma once

#include "base/core/pixel.h"
#include "base/layout/box.h"

#include <stdint.h>

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;

/* fmaxf makes a NaN 0. */
__device__ inline float calibrate(float raw, float dark, float flat_field, float threshold)
{
    return fmaxf(fmaf(raw - dark, flat_field, -threshold), 0.0F);
}

/* Pixels on the host must not be cached: the rest of their line may not have arrived. */
template <bool ON_HOST, typename Type>
__device__ inline float load_as(const void *pixels, int index)
{
    const Type *pixel = static_cast<const Type *>(pixels) + index;
    return ON_HOST ? __ldcv(pixel) : *pixel;
}

template <bool ON_HOST>
__device__ inline float load_pixel(const void *pixels, int format, int index)
{
    if (format == PIXEL_U16)
        return load_as<ON_HOST, uint16_t>(pixels, index);
    if (format == PIXEL_I16)
        return load_as<ON_HOST, int16_t>(pixels, index);
    if (format == PIXEL_U8)
        return load_as<ON_HOST, uint8_t>(pixels, index);
    return load_as<ON_HOST, float>(pixels, index);
}

struct measurement {
    float flux;
    float2 slopes;
};

/* Taken about the box's centre, so that nothing large cancels. */
struct moments {
    float flux, x, y;
};

/* One thread's share of a box: every `lanes`th column from `lane`, over the rows from `top` up to
 * `bottom`. `pixel(x, y)` counts from the box's corner. Eight rows are loaded before any is used.
 */
template <typename Pixel>
__device__ inline moments share_moments(int width, int height, int lane, int lanes, int top,
                                        int bottom, Pixel pixel)
{
    moments sum = {};
    for (int x = lane; x < width; x += lanes) {
        float flux = 0, moment = 0;
        for (int y = top; y < bottom; y += 8) {
            float values[8], from_centre = y - 0.5F * (height - 1);
#pragma unroll
            for (int i = 0; i < 8; i++)
                values[i] = y + i < bottom ? pixel(x, y + i) : 0;
#pragma unroll
            for (int i = 0; i < 8; i++) {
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
__device__ inline moments join_moments(moments sum, int lanes)
{
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        sum.flux += __shfl_xor_sync(WHOLE_WARP, sum.flux, distance);
        sum.x += __shfl_xor_sync(WHOLE_WARP, sum.x, distance);
        sum.y += __shfl_xor_sync(WHOLE_WARP, sum.y, distance);
    }
    return sum;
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
