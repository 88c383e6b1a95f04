/* The temporal spectrum of one quantity, of which some frames may be missing. */
#pragma once

#include <stdbool.h>

#define SPECTRUM_MOST_FRAMES 512

struct spectrum_frames {
    int count, present_count;
    bool present[SPECTRUM_MOST_FRAMES];
    double rate_hz;
};

/* Takes out the mean, and gives the rms about it. A missing frame's value must be 0. */
double spectrum_remove_mean(const struct spectrum_frames *frames, float *values);

/* The one-sided power in each hertz, under a Hann window, at multiples of rate_hz / count from the
 * first above 0. Returns how many it wrote, which is under half the frames; -1 without memory. */
int spectrum_power_density(double *power, const struct spectrum_frames *frames,
                           const float *values);
