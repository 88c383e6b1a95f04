#include "tools/modes/quantile.h"

#include <math.h>

/* Hoare's selection. */
double quantile(double *values, size_t count, double fraction)
{
    if (!count)
        return NAN;
    long wanted = lround(fraction * (double)(count - 1)), low = 0, high = (long)count - 1;
    while (low < high) {
        double pivot = values[wanted];
        long left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (pivot < values[right])
                right--;
            if (left <= right) {
                double held = values[left];
                values[left++] = values[right];
                values[right--] = held;
            }
        }
        low = right < wanted ? left : low;
        high = wanted < left ? right : high;
    }
    return values[wanted];
}
