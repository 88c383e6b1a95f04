/* Matrices in single precision, which are arrays of rank 2. Each function makes its first argument,
 * which the caller frees whether it failed or not. */
#pragma once

#include "ao/linalg/matrix.h"

bool floats_zeros(struct array *array, size_t rows, size_t columns, struct error *error);
bool floats_copy(struct array *copy, const struct array *array,
                 struct error *error); /* of any rank */
bool floats_product(struct array *product, const struct array *a, enum matrix_view a_view,
                    const struct array *b, enum matrix_view b_view, struct error *error);

static inline float *floats_row(const struct array *array, size_t row)
{
    return array->values + row * array->shape[1];
}

/* The sum of the squares in so many rows and columns, from the first of each. */
double floats_squares(const struct array *array, int first_row, int rows, int first_column,
                      int columns);
