/* The benchmark's instance of each control law, and its arithmetic in float64. Each has as many
 * modes as actuators, and the most products between frames that the law ever makes. */
#pragma once

#include "bench/workload.h"

/* One more: `pol` as `calibrate control --predict` leaves it, with past frames and no modes. */
enum { BENCH_PREDICT = LAW_KINDS, BENCH_LAWS };

extern const char *const laws_names[BENCH_LAWS];

static inline int laws_number(const struct law_spec *law)
{
    return law->prediction.frames ? BENCH_PREDICT : (int)law->kind;
}

/* A view of `plain` under a law. After a failure too, call workload_free() on it. */
bool laws_apply(struct workload *workload, const struct workload *plain, int kind,
                struct error *error);

/* Whether a command depends on the two before it, and so on no frame being missed just then. */
static inline bool laws_look_further_back(const struct workload *workload)
{
    return workload->spec.law.kind == LAW_IIR || workload->spec.law.kind == LAW_POL;
}

/* The last two corrections, and the product of this frame. laws_expect() spoils all three. */
struct law_inputs {
    double *earlier, *before, *product;
};

/* Takes off the slopes what the law takes the sensor to see of its commands. */
void laws_open_loop(const struct workload *workload, const float *earlier, const float *before,
                    double *slopes);

/* Leaves the next correction in place of the product. */
void laws_expect(const struct workload *workload, struct law_inputs inputs);
