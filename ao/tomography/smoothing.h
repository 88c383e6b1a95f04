/* The gain of pseudo-open-loop control: a lower one averages more noise away, and lags more. It is
 * judged for each spatial frequency alone, as on an endless pupil. */
#pragma once

#include "ao/tomography/minimum_variance.h"

struct smoothing {
    double gain;
    double lag_variance; /* in square metres: what the delay and the smoothing cost */
};

struct smoothing smoothing_choose(const struct minimum_variance_request *request);

/* The part of white noise's variance that passes. */
static inline double smoothing_noise(double gain)
{
    return gain / (2 - gain);
}
