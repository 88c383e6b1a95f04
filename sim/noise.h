/* The random variables that the simulator needs. */
#pragma once

#include "base/core/random.h"

/* With mean 0 and variance 1. */
float noise_normal(struct random *random);

float noise_poisson(struct random *random, float mean);
