/* What the benchmark says about a series of times. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The histogram's bins are 2% wide, from a quarter of a microsecond to 17 s. */
#define STATS_BINS_PER_OCTAVE 32
#define STATS_BINS (26 * STATS_BINS_PER_OCTAVE)

/* Percentiles are by nearest rank, so each is a time that really occurred; NaN for no times. */
struct stats {
    size_t count;
    double p50_us, p99_us, p999_us, p9999_us, max_us;
    uint32_t bins[STATS_BINS];
};

/* Leaves out NaN, which marks a frame that has no time. Reorders the array. */
void stats_gather(struct stats *stats, float *times_us, size_t count);
double stats_median(float *times_us, size_t count);

/* How many times are NaN or above the limit. */
size_t stats_missed(const float *times_us, size_t count, double limit_us);

/* The highest of 50, 99, 99.9 and 99.99 with a time beyond it; any higher one is the maximum. */
double stats_resolved_percentile(const struct stats *stats);

/* Where a bin begins. */
double stats_bin_us(int bin);
