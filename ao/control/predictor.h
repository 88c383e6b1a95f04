/* A filter for the `pol` law that foresees one mode's motion at the loop's delay. */
#pragma once

#include "ao/control/trials.h"

struct predictor_outcome {
    struct trial_outcome outcome; /* the power is as on frames that the fit has not seen */
    bool helps;
};

/* Fits it for this setting of a loop that has no control.filter. `section` receives that key's row:
 * the taps, then a denominator of 1. They add up to 1, and stay (1, 0, ...) unless they help. */
bool predictor_fit(const struct mode_loop *loop, struct mode_setting setting, int taps,
                   float *section, struct predictor_outcome *prediction, struct error *error);
