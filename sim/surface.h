/* The deformable mirror's surface: Gaussian influence functions at the lenslets' corners.
 * Actuators count row by row, and exist up to half a pitch outside the pupil. */
#pragma once

#include "sim/pupil.h"

struct surface;

int surface_actuators(int lenslets);

/* `stroke_nm` is the optical path at a lone actuator with a command of 1. NULL if out of memory. */
struct surface *surface_create(const struct pupil *pupil, double stroke_nm);
void surface_destroy(struct surface *surface); /* takes NULL */

void surface_add(struct surface *surface, const float *command, float *path_nm);
