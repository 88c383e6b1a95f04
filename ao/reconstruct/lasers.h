/* What a laser's slopes do not tell: the beam wanders on its way up, which takes their tilt, and
 * the sodium layer rises and falls, which may take their focus. */
#pragma once

#include "ao/linalg/matrix.h"
#include "ao/modes/actuator_positions.h"

/* Appends those patterns, as orthonormal rows of all slopes, for a sensor whose points lie at these
 * places along its own axes. */
bool lasers_add_patterns(struct matrix *patterns, int first_slope, const struct place *places,
                         int points, bool focus, struct error *error);

/* Takes them out of a sensor's rows of a (slopes, actuators) matrix. Its inverse then ignores them.
 */
bool lasers_remove_patterns(const struct array *interaction, const struct layout_sensor *sensor,
                            bool focus, struct error *error);
