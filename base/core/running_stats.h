/* The running mean and variance of one quantity. A zeroed tally is empty. */
#pragma once

#include <math.h>

struct tally {
    double count, mean;
    double squares; /* of the deviations from the mean */
};

/* Leaves out a value that is not finite. */
static inline void tally_add(struct tally *tally, double value)
{
    if (!isfinite(value))
        return;
    double deviation = value - tally->mean;
    tally->mean += deviation / ++tally->count;
    tally->squares += deviation * (value - tally->mean);
}

/* 0 until there are two values. */
static inline double tally_variance(const struct tally *tally)
{
    return tally->count > 1 ? tally->squares / (tally->count - 1) : 0;
}
