/* Zernike polynomials as a mirror makes them, and as a sensor sees them. */
#pragma once

#include "ao/linalg/matrix.h"
#include "ao/modes/optics.h"

/* Fills each zeroed row of (modes, joined slopes) with what one sensor would show of a polynomial,
 * at an rms of 1, from tip on. */
bool zernike_draw_slopes(const struct matrix *modes, const struct layout_sensor *sensor,
                         struct error *error);

/* Adds an rms of `amount` of Noll's polynomial to one mirror's part of a joined command. */
bool zernike_add_shape(double *command, const struct optics *optics,
                       const struct layout_mirror *mirror, long noll, double amount,
                       struct error *error);
