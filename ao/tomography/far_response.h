/* Pseudo-open-loop control multiplies the whole command by the interaction matrix, and so by that
 * matrix's noise. Most of it lies where an actuator is too far away to be seen. */
#pragma once

#include "ao/model/model.h"

/* Zeroes those entries of a (slopes, actuators) matrix, for each sensor and mirror where they hold
 * only noise. A mirror whose actuators do bend the whole pupil keeps them. */
void far_response_clear(const struct array *interaction, const struct system_model *model);
