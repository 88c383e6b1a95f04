/* Whole reconstructors, and the products of a law, made by a solver with memory of its own and by
 * LAPACK. */
#pragma once

#include "ao/linalg/solver.h"

/* Each leaves the solver in use. */
void assert_least_squares_agree(const struct solver *solver, int actuators);
void assert_minimum_variances_agree(const struct solver *solver, int actuators);
void assert_float_products_agree(const struct solver *solver, int actuators);
