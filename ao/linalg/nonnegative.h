/* Least squares with no weight below 0, for some tens of shapes. */
#pragma once

#include "ao/linalg/matrix.h"

/* Finds the `weights` of the rows of `shapes` whose sum comes nearest to `data`, and the sum of the
 * squares that is `left`. */
bool nonnegative_fit(double *weights, double *left, const struct matrix *shapes, const double *data,
                     struct error *error);
