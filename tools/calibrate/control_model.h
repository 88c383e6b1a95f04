/* `aortc calibrate control --method minimum-variance` */
#pragma once

#include "tools/calibrate/calibrate.h"

/* For least squares: if there are lasers, makes a copy of the matrix without what they do not tell.
 * The caller frees it, whether this failed or not. */
bool control_model_doubt_lasers(struct array *believed, const struct calibration *run,
                                const struct array *interaction, struct error *error);
