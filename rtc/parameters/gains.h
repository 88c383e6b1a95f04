/* Whether a setup's gains give a stable loop, as far as that can be told without the optics. */
#pragma once

#include "rtc/parameters/setup.h"

struct gains {
    double gain, leak;
    double mode_gain; /* the largest; 1 without mode gains */
};

double gains_largest_of_modes(const struct setup *setup);
/* Without mode leaks, `leak` itself. */
double gains_largest_leak(const struct setup *setup, double leak);
struct gains gains_of(const struct setup *setup);

/* Fails if the setup's law would be unstable with them, whatever the sensor saw. */
bool gains_check(const struct setup *setup, struct gains gains, struct error *error);

/* Fails if, at the known delay, the next setup has a mode that is unstable and was not so before.
 */
bool gains_check_change(const struct setup *now, const struct setup *next, struct error *error);

/* Whether its own fail that check, or are more than were tuned for, or than the law stands
 * at the known delay; and a warning. */
bool gains_are_risky(const struct setup *setup, struct error *warning);
