/* Large matrices that stay where the solver works, which may be on a device. The caller never
 * touches their values: it uses the functions here, matrix_rows(), matrix_add_product() and
 * matrix_solve(). What these only read may be an ordinary matrix instead. */
#pragma once

#include "ao/linalg/gather.h"
#include "ao/linalg/matrix.h"

/* Column j has values[k] in row indices[k], for k from starts[j] to starts[j + 1]. Values for one
 * place add up. */
struct sparse_columns {
    int rows, columns;
    size_t *starts;
    int *indices;
    float *values;
};

/* The caller frees it, whether this failed or not. */
bool resident_zeros(struct matrix *matrix, int rows, int columns, struct error *error);
void resident_free(struct matrix *matrix); /* takes a zeroed one, and leaves one */

/* sum += what gather.h describes */
bool resident_gather(const struct matrix *sum, const struct gather *gather, struct error *error);

/* sum += dense sparse */
bool resident_add_sparse_product(const struct matrix *sum, const struct matrix *dense,
                                 const struct sparse_columns *sparse, struct error *error);

void resident_add_diagonal(const struct matrix *square, const double *values);

/* Adds scale times the view to the block of `sum` that begins at this row and column. */
void resident_add_block(const struct matrix *sum, int row, int column, double scale,
                        const struct matrix *block, enum matrix_view view);

/* Each row of `a` times the same row of `b`. */
void resident_row_dots(double *dots, const struct matrix *a, const struct matrix *b);

void resident_to_floats(float *values, const struct matrix *matrix, enum matrix_view view);
