/* Each mode's optical gain: what the sensor answers in the residual that it has now, over what the
 * interaction matrix says. docs/how-to/optical-gain.md has the arithmetic. */
#pragma once

#include "ao/control/series.h"

#define OPTICAL_GAIN_LEAST_FRAMES 200 /* that saw the probe */

struct optical_gains {
    struct array gains; /* (modes) */
    double mean;
    double error; /* the rms of the gains' standard errors */
    int frames;   /* that they rest on */
};

/* Of the series' latest frames, those that saw the probe and can be used. */
int optical_gain_frames(const struct series *series);

/* From the latest frames: the fewest that give a good measure. Modes of about the same radial
 * order are pooled. The caller frees the array, whether this failed or not. */
bool optical_gain_measure(struct optical_gains *found, const struct series *series,
                          struct error *error);
