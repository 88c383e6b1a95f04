/* The sum of products of two runs of floats, for a function that is VECTORISED. */
#pragma once

#include <stddef.h>

#define DOT_LANES 16

/* Separate sums in lanes, which the compiler may keep in registers. Both runs are padded to whole
 * lanes, and one of them with zeros. */
static inline __attribute__((always_inline)) float dot_padded(const float *a, const float *b,
                                                              size_t count)
{
    typedef float half
        __attribute__((vector_size(DOT_LANES / 2 * sizeof(float)), aligned(4), may_alias));
    half low = {0}, high = {0};
    for (size_t i = 0; i < count; i += DOT_LANES) {
        low += *(const half *)(a + i) * *(const half *)(b + i);
        high += *(const half *)(a + i + DOT_LANES / 2) * *(const half *)(b + i + DOT_LANES / 2);
    }
    low += high;
    return ((low[0] + low[4]) + (low[2] + low[6])) + ((low[1] + low[5]) + (low[3] + low[7]));
}

/* The same for runs of any length. */
static inline __attribute__((always_inline)) float dot(const float *a, const float *b, size_t count)
{
    size_t whole = count / DOT_LANES * DOT_LANES;
    float sum = dot_padded(a, b, whole);
    for (size_t i = whole; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}
