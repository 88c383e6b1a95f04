/* What the mirrors add to the wavefront, as a telescope counts it. */
#pragma once

#include "ao/model/model.h"

/* `axes` is (one for each of Noll's numbers, actuators), and begins as zeros. It gets what a
 * command of 1 makes: arcseconds on the sky for a tilt, and otherwise nanometres rms. */
bool zernike_axes_fill(const struct matrix *axes, const struct system_model *model,
                       const double *nolls, struct error *error);
