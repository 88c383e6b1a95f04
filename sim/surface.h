/* A mirror's surface. A deformable one has Gaussian influence functions on a square grid, whose
 * outer lines touch the pupil. Actuators count row by row, and exist up to half a pitch outside. */
#pragma once

#include "sim/pupil.h"

#define SURFACE_TIP_TILT 0 /* in place of the pitches across the pupil: a tilt along x, then y */

struct surface;

int surface_actuators(int pitches);

/* `stroke_nm` is the optical path for a command of 1: at a lone actuator, or for a tilt at the
 * pupil's edge. NULL if out of memory. */
struct surface *surface_create(const struct pupil *pupil, int pitches, double stroke_nm);
void surface_destroy(struct surface *surface); /* takes NULL */

/* Where a deformable mirror lies on the pupil. */
struct placement {
    double x, y; /* of its centre, in lenslets */
    double rotation, magnification;
};

void surface_add(struct surface *surface, struct placement placement, const float *command,
                 float *path_nm);
