/* Which sensors look at lasers, whose tilt no control matrix may believe. */
#pragma once

#include "tools/calibrate/calibrate.h"

struct lasers {
    bool is_one[MAX_SENSORS], ignores_focus[MAX_SENSORS];
};

/* Warns of what no sensor is believed for. */
bool control_lasers_read(struct lasers *lasers, const struct calibration *run, struct error *error);

/* For least squares: if there are lasers, makes a copy of the matrix without what they do not tell.
 * The caller frees it, whether this failed or not. */
bool control_lasers_remove(struct array *believed, const struct calibration *run,
                           const struct array *interaction, struct error *error);
