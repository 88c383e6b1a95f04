/* Least squares with no weight below 0, for some tens of shapes. */
#pragma once

#include "ao/linalg/matrix.h"

/* Finds the `weights` of the rows of `shapes` whose sum comes nearest to `data`, and the sum of the
 * squares that is `left`. */
bool nonnegative_fit(double *weights, double *left, const struct matrix *shapes, const double *data,
                     struct error *error);

/* The same, but a weight under `doubtful` is 0 unless it gains more than chance would. Noise can
 * only add to a weight that should be 0. The data's errors are to be alike. */
bool nonnegative_fit_sparingly(double *weights, double *left, const struct matrix *shapes,
                               const double *data, double doubtful, struct error *error);
