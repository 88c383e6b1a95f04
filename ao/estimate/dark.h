/* The dark: the mean of raw frames without light, its noise and its bad pixels. */
#pragma once

#include "ao/estimate/pixel_statistics.h"
#include "base/core/array.h"

#define DARK_THRESHOLD_OF_NOISE 3

struct dark {
    const struct pixel_statistics *pixels;
    struct array mean, bad;        /* (height, width) */
    double noise;                  /* rms of the good pixels, from frame to frame */
    double usual_noise, roughness; /* medians: of the rms, and of the step to the next pixel */
    struct running_stats level, variance; /* the latter of good pixels */
    double highest;
    int hot, noisy, blind;
};

/* dark_free() follows either way. */
bool dark_estimate(struct dark *found, const struct pixel_statistics *pixels, struct error *error);
void dark_free(struct dark *found);
