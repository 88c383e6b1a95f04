#include "kernels/half.h"

#include "base/core/common.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define SIGN 0x8000U
#define DROPPED_BITS 13            /* of a float's 23-bit fraction */
#define REBIAS ((127U - 15) << 23) /* from a float's exponent to a half's */
#define SMALLEST_NORMAL 0x1p-14F
#define SMALLEST 0x1p-24F

float half_row_scale(const float *row, size_t count)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = GREATER(largest, fabsf(row[i]));
    int exponent;
    frexpf(largest, &exponent);
    /* Up to 2^14 rather than 2^15, and so never rounded up to infinity. */
    return ldexpf(1, GREATER(exponent - 14, FLT_MIN_EXP));
}

uint16_t half_from_float(float value)
{
    unsigned sign = signbit(value) ? SIGN : 0;
    float magnitude = fabsf(value);
    if (magnitude < SMALLEST_NORMAL)
        return (uint16_t)(sign | (unsigned)lrintf(magnitude / SMALLEST));
    uint32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    uint32_t to_even = (1U << (DROPPED_BITS - 1)) - 1 + (bits >> DROPPED_BITS & 1);
    return (uint16_t)(sign | (bits - REBIAS + to_even) >> DROPPED_BITS);
}

float half_to_float(uint16_t half)
{
    uint32_t bits = (half & ~SIGN) << DROPPED_BITS;
    float magnitude = (float)(half & ~SIGN) * SMALLEST;
    if (bits >> 23) {
        bits += REBIAS;
        memcpy(&magnitude, &bits, sizeof bits);
    }
    return half & SIGN ? -magnitude : magnitude;
}
