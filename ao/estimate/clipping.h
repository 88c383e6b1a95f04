/* Which actuators the guard has limited. A record has only their number, so they are known by
 * standing at a limit. */
#pragma once

#include "base/layout/system_layout.h"

/* The mirror's keys of these names; NULL or 0 for none. */
struct clipping_limits {
    const float *actuator_min, *actuator_max;
    double max_step, max_difference, max_sum;
};

/* Sets the marks of those actuators to 1. The arrays are this mirror's own; `before` is the
 * command of the frame before, or NULL. */
void clipping_mark(unsigned char *marks, const struct layout_mirror *mirror,
                   const struct clipping_limits *limits, const float *command, const float *before);
