/* From exact values to commands, in a chosen direction. No branch or call, so that they vectorise.
 */
#pragma once

#include <stdint.h>
#include <string.h>

/* The largest float that is not above `value`. */
static inline float float_below(double value)
{
    float nearest = (float)value;
    int32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits -= (bits >> 31 | 1) & -(int32_t)((double)nearest > value);
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

static inline float float_above(double value)
{
    return -float_below(-value);
}
