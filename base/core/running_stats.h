/* The running mean and variance of one quantity. Zeros are an empty one. */
#pragma once

#include <math.h>

struct running_stats {
    double count, mean;
    double squares; /* of the deviations from the mean */
};

/* Leaves out a value that is not finite. */
static inline void running_stats_add(struct running_stats *stats, double value)
{
    if (!isfinite(value))
        return;
    double deviation = value - stats->mean;
    stats->mean += deviation / ++stats->count;
    stats->squares += deviation * (value - stats->mean);
}

/* 0 until there are two values. */
static inline double running_stats_variance(const struct running_stats *stats)
{
    return stats->count > 1 ? stats->squares / (stats->count - 1) : 0;
}
