/* The rejection function: what the closed loop leaves of a disturbance, at each frequency. */
#pragma once

#include "base/core/array.h"
#include "base/core/running_stats.h"

#include <complex.h>

#define REJECTION_TONES 32   /* measured, at most */
#define REJECTION_POINTS 400 /* of a drawn curve */

/* Frequencies are in cycles for each frame. */
struct tone {
    double frequency;
    double complex law; /* C(z), as the service states it */
    double complex measured;
};

struct rejection {
    int tone_count;
    struct tone tones[REJECTION_TONES];
    struct tone curve[REJECTION_POINTS]; /* not measured */
    double rate_hz;
    double stated_delay; /* control.delay, or else the fitted one: that of the theory */

    double delay, loop_gain;        /* fitted; the latter is 1 if the control matrix is exact */
    double delay_error, gain_error; /* their standard errors; the latter is relative */
    double unexplained;     /* the part of what the loop did that the fit leaves, as a power */
    double bandwidth, peak; /* where it first reaches 1 (NaN for never), and its highest */
    double error, worst;    /* rms and largest relative difference from the theory */
};

static inline double complex rejection_of(const struct tone *tone, double complex plant)
{
    return 1 / (1 + plant * tone->law);
}

/* Sets the frequencies of a zeroed one, for a wave of `period` frames. The caller adds the law. */
void rejection_choose_tones(struct rejection *rejection, int period);

/* Adds the tones to `wave`, so that the loop will leave an rms of `amplitude`. A stated delay that
 * is negative is not known. */
void rejection_make_wave(const struct rejection *rejection, double amplitude, float *wave,
                         int period);

/* `echoes` are what was really sent at each step of the wave. */
void rejection_fit(struct rejection *rejection, const float *wave,
                   const struct running_stats *echoes, int period);

/* Whether the fit explains what was measured, and pins down the delay and the gain. */
bool rejection_is_sound(const struct rejection *rejection);

/* Makes a zeroed shape the sum of some columns of (actuators, any), with a largest magnitude of 1.
 * Returns the actuator that has it, or -1 if the sum is 0. */
int rejection_make_shape(float *shape, const struct array *modes, size_t first, size_t end);

/* The multiple of the shape in a command. */
double rejection_along_shape(const float *shape, const float *command, size_t actuators);

double complex rejection_in_theory(const struct rejection *rejection, const struct tone *tone);
double complex rejection_as_fitted(const struct rejection *rejection, const struct tone *tone);
