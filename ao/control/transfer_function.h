/* The loop on paper, as docs/laws.md has it. A frequency is in cycles for each frame. */
#pragma once

#include <complex.h>

/* What the sensor sees of a command, for a delay in frames. */
double complex transfer_of_delay(double delay, double frequency);

/* The gain at which a leaky integrator's loop begins to ring for ever. */
double integrator_largest_gain(double delay, double leak);
