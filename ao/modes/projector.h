/* From a vector to the amounts of some modes in it, by least squares. */
#pragma once

#include "ao/linalg/matrix.h"

/* Turns modes, one a row, into their projector of the same shape: (M M' + r I)^-1 M.
 *
 * r is `ridge` times the largest mode's squared length, so that a mode which repeats others does no
 * harm. With a ridge of 0 such a mode is refused, as one of `name`. */
bool projector_make(const struct matrix *modes, double ridge, const char *name,
                    struct error *error);

/* Makes the (modes, actuators) projector of control.modes, with no ridge. The caller frees the
 * zeroed array either way. */
bool projector_of_modes(struct array *projector, const struct array *modes, struct error *error);
