/* From modal offsets to the slope offsets that make a closed loop hold them. */
#pragma once

#include "base/core/array.h"
#include "base/layout/system_layout.h"

/* Adds so much of a column of (actuators, modes) to a joined command. */
bool offsets_add_mode(double *command, const struct array *modes, long mode, double amount,
                      struct error *error);

/* Adds to one sensor's slopes what it sees of that command. */
void offsets_add_slopes(float *slopes, const struct layout_sensor *sensor,
                        const struct array *interaction, const double *command);
