/* Whole reconstructors, and the products of a law, made by a solver with memory of its own and by
 * LAPACK. */
#pragma once

#include "ao/linalg/solver.h"
#include "base/core/array.h"
#include "tests/support/rig.h"

void assert_arrays_alike(const struct array *array, const struct array *expected);

/* Each leaves the solver in use. */
void assert_least_squares_agree(const struct solver *solver, int actuators);
void assert_minimum_variances_agree(const struct solver *solver, int actuators);
void assert_laws_agree(const struct solver *solver, struct rig *rig); /* which is open and idle */
