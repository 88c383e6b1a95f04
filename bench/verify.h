/* Checks commands against float64 arithmetic on the raw pixels. It shares no code with an engine.
 */
#pragma once

#include "bench/scene.h"

#define SAMPLES_MAX 128
#define SAMPLES_WANTED 100 /* at least */

/* Some of a run's commands, each with the one before it, from which the law is taken one step. */
struct samples {
    int count;
    uint64_t frames[SAMPLES_MAX];
    float *before, *commands; /* (SAMPLES_MAX, actuators) */
};

/* Gives the largest relative 2-norm of (command - flat), or NaN if any is not a number or there are
 * no samples. */
bool verify_samples(const struct scene *scene, const struct samples *samples,
                    const struct cores *cores, double *worst, struct error *error);

/* The largest error that rounding explains. */
double verify_tolerance(enum engine_precision precision);
