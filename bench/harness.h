/* The production loop between the benchmark's own camera and mirror, which are ordinary drivers. */
#pragma once

#include "bench/take.h"

struct harness;

/* The spec is the workload's, with an engine and threads chosen. */
struct harness *harness_create(const struct workload *workload, const struct loop_spec *spec,
                               struct error *error);
void harness_destroy(struct harness *harness);
struct loop *harness_loop(struct harness *harness);

/* Sleeps until the take's last frame has been answered. The take must outlast the harness. */
bool harness_play(struct harness *harness, struct take *take, struct error *error);
