/* Slope offsets for a sensor whose modes have optical gains. */
#pragma once

#include "base/core/array.h"

/* A sensor with these gains must be asked for that much less of each mode in the slope offsets.
 * One that `saturates`, like a pyramid, is asked for less still.
 * Adds that change to `reference`. The arrays are those of the control keys. */
bool offset_gain_add_change(const struct array *reference, const float *offsets,
                            const struct array *gains, bool saturates, const struct array *modes,
                            const struct array *matrix, const struct array *interaction,
                            struct error *error);
