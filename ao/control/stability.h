/* Whether a mode's closed loop is stable, under any law and filter. The filter has been tuned, and
 * `gain` is the column's whole gain. */
#pragma once

#include "ao/control/filter.h"

/* How the real loop answers a command, where the law expects a gain of 1 and its own delay. */
struct plant {
    double gain, delay;
};

bool stability_holds(const struct filter *filter, int column, double gain, struct plant plant);

/* Whether it also holds with the plant's gain off by the factor `margin` either way, and its delay
 * by a fifth of a frame. */
bool stability_has_margin(const struct filter *filter, int column, double gain, struct plant plant,
                          double margin);

/* Whether it holds as the plant's gain fades to almost nothing. A sensor at the end of its range
 * has such a gain, and a loop that then rings keeps it there. */
bool stability_outlasts_fading(const struct filter *filter, int column, double gain,
                               struct plant plant);

/* The gain at which a leaky integrator's loop begins to ring for ever. */
double stability_integrator_limit(double delay, double leak);

/* An integrator's gain that is safely below that. */
double stability_usual_gain(double delay, double leak);

/* Whether a mode's loop is stable if the matrix and the delay are right. Without modes in use, that
 * is mode 0. The law has a delay, and filter_create() takes it. */
bool stability_of_mode(const struct law_spec *law, int mode, double gain, double leak);
