/* Matrices in single precision, which are arrays of rank 2. A function that returns a bool makes
 * its first argument, which the caller frees whether it failed or not.
 *
 * An array may be resident, as in resident.h, and so is what is made from one. Only the functions
 * here may then touch or free its values, but for the last two. */
#pragma once

#include "ao/linalg/matrix.h"

static inline struct array floats_view(const float *values, size_t rows, size_t columns)
{
    return (struct array){2, {rows, columns}, (float *)values, PIXEL_F32};
}

bool floats_zeros(struct array *array, size_t rows, size_t columns, struct error *error);
void floats_free(struct array *array); /* leaves it zeroed */

/* For a factor of many products: a resident copy in `room` if the solver has memory for one, and
 * otherwise the array itself. `room` is zeroed, or has that copy already. The caller frees it, and
 * must not use it again if the work that follows fails. */
const struct array *floats_at_hand(struct array *room, const struct array *array);

/* These move an array: to the solver's memory if it has room, and back. The first leaves it whole
 * where it fails. */
bool floats_make_resident(struct array *array, struct error *error);
bool floats_bring_back(struct array *array, struct error *error);

/* An array on the host may be of any rank. */
bool floats_copy(struct array *copy, const struct array *array, struct error *error);
bool floats_copy_to_host(struct array *copy, const struct array *array, struct error *error);

bool floats_product(struct array *product, const struct array *a, enum matrix_view a_view,
                    const struct array *b, enum matrix_view b_view, struct error *error);

/* sum += scale times the view */
void floats_add(const struct array *sum, double scale, const struct array *array,
                enum matrix_view view);

/* Either list of factors may be NULL. */
void floats_scale(const struct array *array, const double *of_rows, const double *of_columns);

/* One row: of the diagonal; and of each row of one view times the same row of the other. */
bool floats_diagonal(struct matrix *diagonal, const struct array *square, struct error *error);
bool floats_row_dots(struct matrix *dots, const struct array *a, enum matrix_view a_view,
                     const struct array *b, enum matrix_view b_view, struct error *error);

static inline float *floats_row(const struct array *array, size_t row)
{
    return array->values + row * array->shape[1];
}

/* The sum of the squares in so many rows and columns, from the first of each. */
double floats_squares(const struct array *array, int first_row, int rows, int first_column,
                      int columns);
