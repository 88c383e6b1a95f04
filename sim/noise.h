/* The random variables that the simulator needs. */
#pragma once

#include "base/random.h"

#include <stdbool.h>

struct noise {
    struct random random;
    bool has_spare; /* normal values come in pairs */
    float spare;
};

/* With mean 0 and variance 1. */
float noise_normal(struct noise *noise);

float noise_poisson(struct noise *noise, float mean);
