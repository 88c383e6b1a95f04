/* Every sensor's slopes in float64, straight from docs/reference/sensors.md. It shares nothing with
 * the engines, which the benchmark and the tests hold to it. */
#pragma once

#include "kernels/engine.h"

/* `frame` is the raw pixels. False if out of memory. */
bool oracle_measure(const struct engine_spec *spec, const struct engine_sensor *sensor,
                    const float *frame, double *slopes, double fluxes[MAX_SENSORS]);
