/* The rejection function: what the closed loop leaves of a disturbance, at each frequency. */
#pragma once

#include "tools/calibrate/excitation.h"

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

/* rejection_fit.c. A stated delay that is negative is not known. */
void rejection_fit(struct rejection *rejection);
double complex rejection_in_theory(const struct rejection *rejection, const struct tone *tone);
double complex rejection_as_fitted(const struct rejection *rejection, const struct tone *tone);

/* rejection_plot.c */
bool rejection_plot(const struct rejection *rejection, const char *law, const char *path,
                    struct error *error);
