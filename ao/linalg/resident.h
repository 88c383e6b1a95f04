/* Large matrices that stay where the solver works, which may be on a device. The caller never
 * touches their values. It may use the functions here, which also take ordinary matrices, and all
 * of matrix.h but those that work on one row, matrix_largest_diagonal() and
 * matrix_orthonormalise(). What matrix.h makes from a resident matrix is resident too. The result
 * leaves by matrix_to_array(), which fails if any of the work has. */
#pragma once

#include "ao/linalg/matrix.h"

/* The caller frees the matrix, whether these failed or not. */
bool resident_zeros(struct matrix *matrix, int rows, int columns, struct error *error);
bool resident_from_array(struct matrix *matrix, const struct array *array, enum matrix_view view,
                         struct error *error);

/* sum += what gather.h describes */
bool resident_gather(const struct matrix *sum, const struct gather *gather, struct error *error);

/* sum += dense sparse */
bool resident_add_sparse_product(const struct matrix *sum, const struct matrix *dense,
                                 const struct sparse_columns *sparse, struct error *error);

void resident_combine(struct combination combination); /* which may be empty */

/* Into the block of `to` that begins at this row and column. */
void resident_copy(const struct matrix *to, int row, int column, const struct matrix *from);

/* Either list of factors may be NULL. */
void resident_scale(const struct matrix *matrix, const double *of_rows, const double *of_columns);

/* Leaves it with these of its rows. */
bool resident_pick_rows(struct matrix *matrix, const int *order, int count, struct error *error);

void resident_add_diagonal(const struct matrix *square, const double *values);

/* Adds scale times the view to the block of `sum` that begins at this row and column. */
void resident_add_block(const struct matrix *sum, int row, int column, double scale,
                        const struct matrix *block, enum matrix_view view);

/* Each row of `a` times the same row of `b`. */
void resident_row_dots(double *dots, const struct matrix *a, const struct matrix *b);

/* The sum of those. */
bool resident_dot(double *dot, const struct matrix *a, const struct matrix *b, struct error *error);
