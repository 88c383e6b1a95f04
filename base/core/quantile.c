#include "base/core/quantile.h"

#include <math.h>

/* Hoare's selection, for any type of value. It leaves the wanted one in its sorted place. */
#define SELECT(values, count, rank)                                                                \
    for (long low = 0, high = (count)-1; low < high;) {                                            \
        __typeof__(*(values)) pivot = (values)[rank];                                              \
        long left = low, right = high;                                                             \
        while (left <= right) {                                                                    \
            while ((values)[left] < pivot)                                                         \
                left++;                                                                            \
            while (pivot < (values)[right])                                                        \
                right--;                                                                           \
            if (left <= right) {                                                                   \
                __typeof__(pivot) held = (values)[left];                                           \
                (values)[left++] = (values)[right];                                                \
                (values)[right--] = held;                                                          \
            }                                                                                      \
        }                                                                                          \
        low = right < (rank) ? left : low;                                                         \
        high = (rank) < left ? right : high;                                                       \
    }

double quantile(double *values, size_t count, double fraction)
{
    if (!count)
        return NAN;
    long rank = lround(fraction * (double)(count - 1));
    SELECT(values, (long)count, rank)
    return values[rank];
}

float quantile_at_rank(float *values, long count, long rank)
{
    SELECT(values, count, rank)
    return values[rank];
}
