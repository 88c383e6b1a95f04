/* One mode's loop, on paper and over a stretch of telemetry. docs/tuning.md has the arithmetic. */
#pragma once

#include "base/core/error.h"

#define TUNE_MAX_DELAY 64 /* frames, as control.delay */
#define TUNE_MAX_TAPS 32  /* as a section of control.filter */

struct mode_loop {
    double delay; /* frames, at least 1 */
    double leak;
    double reach; /* the part of a command that the matrix measures again: 1 unless it is damped */
    bool pseudo_open;
};

/* What a frame is good for. */
enum frame_use {
    FRAME_FIRST,  /* after a long gap, so that nothing earlier is known */
    FRAME_EARLY,  /* too soon after that to be judged */
    FRAME_MISSED, /* the loop did not have it; its values repeat the last */
    FRAME_COUNTED,
};

/* Frames that follow a first one early, in which a filter fills and a start is forgotten. */
#define TUNE_EARLY_FRAMES (TUNE_MAX_TAPS + 8)

struct mode_series {
    int frames;
    const enum frame_use *uses;
    const double *open;    /* what the sensor would have measured with no correction */
    const double *applied; /* what the running loop's correction added to that */
};

/* margin.c. `margin` is a factor above 1. */

/* Whether the loop stays stable if its real gain is off by the margin either way, and its real
 * delay by a fifth of a frame. */
bool mode_is_robust(const struct mode_loop *loop, double gain, const double *taps, int tap_count,
                    double margin);

/* Without a filter, and at most 1. */
double mode_largest_gain(const struct mode_loop *loop, double margin);

/* best_gain.c */

/* The gain at which the sensor would have measured the least mean square, and that `power`. The
 * sensor's noise adds the same at any gain, so this one also leaves the least true residual. */
double mode_best_gain(const struct mode_loop *loop, const struct mode_series *series,
                      double largest, double *power);

/* predictor.c */

/* Fits the pol law's filter for this gain. The taps add up to 1, and stay (1, 0, ...) unless they
 * do better on frames that the fit has not seen. Returns the part of the mean square that is left.
 * `room` has a value for each frame. */
double mode_fit_predictor(const struct mode_loop *loop, const struct mode_series *series,
                          double gain, double margin, double *taps, int tap_count, double *room);
