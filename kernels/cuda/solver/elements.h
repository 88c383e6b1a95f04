/* The members of struct solver that go element by element. They are not worth a trip, so they stay
 * on the host unless a matrix is resident. */
#pragma once

#include "ao/linalg/solver.h"

void gpu_combine(const struct combination *combination);
void gpu_row_dots(double *dots, const struct matrix *a, const struct matrix *b);
void gpu_add_gathered(const struct matrix *sum, const struct gather *gather);
void gpu_add_sparse_product(const struct matrix *sum, const struct matrix *dense,
                            const struct sparse_columns *sparse);
void gpu_distances(const struct matrix *square, const double *points, double exponent);
