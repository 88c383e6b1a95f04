/* One mode's loop, run again over its telemetry at many settings at once, with the very filter that
 * the law would run. Unlike a spectrum, that needs no unbroken stretches, and loses nothing to a
 * window. */
#pragma once

#include "ao/control/cascade.h"
#include "ao/control/series.h"

#define MOST_TRIALS 32

/* A mode's whole gain, and its leak. */
struct mode_setting {
    double gain, leak;
};

struct mode_loop {
    struct law_spec law; /* as law_of_mode() gives it */
    struct mode_series series;
    double delay, reach;
    double margin;     /* the factor by which the real gain may be off */
    double notch_gain; /* that the notches are designed for, or 0 for the mode's own */
    double lost;       /* the part of the sensor's gain that its optics have taken */
    double *filtered;  /* NULL, or see trials_filter_ahead() */
};

struct trials {
    const struct mode_loop *loop;
    struct filter filter; /* with a column for each trial */
    struct cascade cascade;
    struct mode_setting settings[MOST_TRIALS];
    double powers[MOST_TRIALS];
    double *outputs; /* NULL, or receives the first trial's filtered input for each frame */
};

/* The caller frees the zeroed trials, whether this failed or not. */
bool trials_create(struct trials *trials, const struct mode_loop *loop, int count,
                   struct error *error);
void trials_free(struct trials *trials);

/* Follows any change of the settings. */
void trials_design(struct trials *trials);

/* Creates and designs a single trial, which is to be freed either way. */
bool trials_create_one(struct trials *one, const struct mode_loop *loop,
                       struct mode_setting setting, struct error *error);

bool trials_have_margin(const struct trials *trials, int index);

/* What is left of a motion at a frequency, in cycles for each frame. */
double complex trials_rejection(const struct trials *trials, int index, double frequency);

/* Finds `powers`: the mean square that the sensor would have measured, or infinity. Its noise adds
 * the same to each, so the least also leaves the least true residual. `seen` is NULL, or receives
 * for each frame what the sensor saw of the first trial's correction. */
void trials_run(struct trials *trials, double *seen);

/* A notch takes long to settle, so that frames before this one tell little about it. */
int trials_first_judged(const struct mode_loop *loop);

/* In open loop a filter without notches has the same output at every setting. This keeps that in
 * `filtered`, which spares all later runs the filter, and which the caller frees. */
bool trials_filter_ahead(struct mode_loop *loop, struct error *error);

struct trial_outcome {
    double power;
    bool has_margin;
};

/* All of that for one setting. */
bool trials_try(const struct mode_loop *loop, struct mode_setting setting, double *seen,
                struct trial_outcome *outcome, struct error *error);
