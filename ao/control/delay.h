/* The loop's delay, in frames. With d = whole + part, the sensor sees (1 - part) of the command of
 * `whole` frames ago, and `part` of the one before that. */
#pragma once

#include <complex.h>
#include <stdbool.h>

#define DELAY_MOST 64 /* as control.delay */

struct delay_split {
    int whole;
    double part;
};

struct delay_split delay_split(double delay);

static inline double delay_blend(struct delay_split delay, double newer, double older)
{
    return newer + delay.part * (older - newer);
}

/* The same for whole commands. Returns whether any value is not 0. */
bool delay_blend_all(float *restrict seen, struct delay_split delay, const float *newer,
                     const float *older, int count);

/* A command answers a frame that is over, so no loop is quicker than 1. */
double delay_of_loop(double stated);

/* At a frequency in cycles for each frame. */
double complex delay_response(double delay, double frequency);
