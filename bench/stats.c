#include "bench/stats.h"

#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define LOWEST_US 0.25

static int compare_times(const void *left, const void *right)
{
    float a = *(const float *)left, b = *(const float *)right;
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

/* Returns how many are numbers; they come first. */
static size_t sort_times(float *times_us, size_t count)
{
    qsort(times_us, count, sizeof *times_us, compare_times);
    while (count > 0 && isnan(times_us[count - 1]))
        count--;
    return count;
}

/* In whole numbers, since 0.999 * 1000 must not round up to the next rank. */
static double ranked(const float *sorted, size_t count, size_t per_10000)
{
    return count ? sorted[DIVIDE_UP(count * per_10000, 10000) - 1] : NAN;
}

static int bin_of(double time_us)
{
    double bin = log2(GREATER(time_us, LOWEST_US) / LOWEST_US) * STATS_BINS_PER_OCTAVE;
    return (int)LESSER(bin, STATS_BINS - 1);
}

void stats_gather(struct stats *stats, float *times_us, size_t count)
{
    count = sort_times(times_us, count);
    *stats = (struct stats){.count = count,
                            .p50_us = ranked(times_us, count, 5000),
                            .p99_us = ranked(times_us, count, 9900),
                            .p999_us = ranked(times_us, count, 9990),
                            .p9999_us = ranked(times_us, count, 9999),
                            .max_us = ranked(times_us, count, 10000)};
    for (size_t i = 0; i < count; i++)
        stats->bins[bin_of(times_us[i])]++;
}

double stats_median(float *times_us, size_t count)
{
    return ranked(times_us, sort_times(times_us, count), 5000);
}

size_t stats_missed(const float *times_us, size_t count, double limit_us)
{
    size_t missed = 0;
    for (size_t i = 0; i < count; i++)
        missed += !(times_us[i] <= limit_us);
    return missed;
}

double stats_resolved_percentile(const struct stats *stats)
{
    size_t count = stats->count;
    return count >= 10000 ? 99.99 : count >= 1000 ? 99.9 : count >= 100 ? 99 : 50;
}

double stats_bin_us(int bin)
{
    return LOWEST_US * exp2((double)bin / STATS_BINS_PER_OCTAVE);
}
