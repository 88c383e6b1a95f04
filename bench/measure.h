/* The measurements. Each runs alone, and fills its part of the report. */
#pragma once

#include "bench/neighbour.h"
#include "bench/report.h"
#include "bench/take.h"

/* Adds a row for each of the plan's readouts. The neighbour is idle, or not in the plan. */
bool measure_loop(const struct plan *plan, const struct workload *workload, struct variant variant,
                  const struct neighbour *neighbour, struct section *section, struct error *error);

/* Its parts: the workload's spec with an engine and threads, and what a played take comes to. */
struct loop_spec measure_loop_spec(const struct plan *plan, const struct workload *workload,
                                   struct variant variant);
void measure_latency(struct take *take, struct outcome *outcome);

/* For a take with the workload's own matrix throughout. Fails if its commands are wrong. */
bool measure_and_check(const struct plan *plan, const struct workload *workload, struct take *take,
                       enum engine_precision precision, struct outcome *outcome,
                       struct error *error);

/* The bare product on one thread, on the output thread's core, once a frame. */
bool measure_sgemv(const struct plan *plan, const struct workload *workload, double rate_hz,
                   struct sgemv *sgemv, struct error *error);

/* How late a thread that does nothing else is for its appointments, on that same core. */
bool measure_jitter(const struct plan *plan, struct stats *jitter, struct error *error);

/* The neighbour's times while no engine exists. */
bool measure_neighbour(const struct neighbour *neighbour, struct stats *times, struct error *error);

bool measure_cpu_floors(const struct plan *plan, const struct workload *workload,
                        struct section *section, struct error *error);
bool measure_gpu_floors(const struct plan *plan, const struct workload *workload,
                        struct gpu_floors *floors, struct error *error);

/* Replaces the line of progress, if standard error is a terminal. An empty text clears it. */
void measure_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
