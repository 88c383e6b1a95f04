#pragma once

#include "base/core/random.h"

#include <math.h>

/* Of mean 0 and variance 1. */
static inline double random_normal(struct random *random)
{
    return sqrt(-2 * log(1 - random_uniform(random, 0, 1))) *
           cos(random_uniform(random, 0, 2 * M_PI));
}
