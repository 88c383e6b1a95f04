/* Checks commands against float64 arithmetic on the raw pixels. It shares no code with an engine.
 */
#pragma once

#include "bench/workload.h"

#define SAMPLES_MAX 128
#define SAMPLES_WANTED 100 /* at least */

/* A law that looks further back is checked only after so many frames with none missed. */
#define UNBROKEN_RUN 3

/* The loop's first generation has the workload's matrix. Swaps give each even one that matrix times
 * this, which changes every value and every row's scale, and is exact in any precision. */
#define OTHER_MATRIX_FACTOR (-0.5F)

/* Some of a run's commands, each with those before it, from which the law is taken one step. */
struct samples {
    int count;
    uint64_t frames[SAMPLES_MAX], generations[SAMPLES_MAX];
    float *earlier, *before,
        *commands; /* (SAMPLES_MAX, actuators); `earlier` if the law needs it */
};

/* After a failure too, call samples_free(). */
bool samples_allocate(struct samples *samples, size_t actuators);
void samples_free(struct samples *samples);

/* Both are NaN if any command is not a number, or if there are no samples. */
struct verdict {
    double error; /* the largest relative 2-norm of (command - flat) */

    /* The same, relative to the root mean square of the samples' norms. This one decides, since the
     * command of a mirror with few actuators is sometimes nearly its flat by chance. */
    double steady_error;
};

bool verify_samples(const struct workload *workload, const struct samples *samples,
                    const struct cores *cores, struct verdict *verdict, struct error *error);

/* The largest error that rounding explains. */
double verify_tolerance(enum engine_precision precision);

/* Fails if the verdict is worse than that, or there is none. */
bool verify_check(struct verdict verdict, enum engine_precision precision, struct error *error);
