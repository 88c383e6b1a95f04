/* Dense matrices in double precision, on the solver. A function that makes one takes a zeroed
 * struct, which the caller frees whether it failed or not. */
#pragma once

#include "ao/linalg/solver.h"
#include "base/core/array.h"

static inline size_t matrix_count(const struct matrix *matrix)
{
    return (size_t)matrix->rows * matrix->columns;
}

static inline double *matrix_row(const struct matrix *matrix, int row)
{
    return matrix->values + (size_t)row * matrix->columns;
}

/* A view of some rows, which is not to be freed. */
static inline struct matrix matrix_rows(const struct matrix *matrix, int first, int count)
{
    return (struct matrix){count, matrix->columns, matrix_row(matrix, first)};
}

static inline struct block matrix_block(const struct matrix *matrix, enum matrix_view view)
{
    size_t stride = matrix->columns;
    return (struct block){matrix->values, view == AS_IS ? stride : 1, view == AS_IS ? 1 : stride,
                          false};
}

bool matrix_zeros(struct matrix *matrix, int rows, int columns, struct error *error);
void matrix_free(struct matrix *matrix); /* leaves it zeroed */

/* Frees `matrix` and moves `fresh` into it. */
void matrix_replace(struct matrix *matrix, struct matrix *fresh);

/* An array of rank 1 is one column. */
bool matrix_from_array(struct matrix *matrix, const struct array *array, enum matrix_view view,
                       struct error *error);
bool matrix_to_array(struct array *array, const struct matrix *matrix, enum matrix_view view,
                     struct error *error);

/* The same, into the caller's room. */
void matrix_to_floats(float *values, const struct matrix *matrix, enum matrix_view view);

bool matrix_copy(struct matrix *copy, const struct matrix *matrix, struct error *error);
bool matrix_append(struct matrix *matrix, const struct matrix *rows, struct error *error);

double matrix_row_norm(const struct matrix *matrix, int row);
void matrix_scale_row(const struct matrix *matrix, int row, double factor);

double matrix_largest_diagonal(const struct matrix *square);
void matrix_add_to_diagonal(const struct matrix *square, double value);

/* sum += scale a b */
void matrix_add_product(const struct matrix *sum, double scale, const struct matrix *a,
                        enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view);
bool matrix_product(struct matrix *product, const struct matrix *a, enum matrix_view a_view,
                    const struct matrix *b, enum matrix_view b_view, struct error *error);

/* product = a b in single precision. As viewed, they are (rows, inner) and (inner, columns). */
void matrix_float_product(float *product, struct float_factor a, struct float_factor b, int rows,
                          int inner, int columns);

/* The view times its own transpose, for half the work of a product. */
bool matrix_gram(struct matrix *gram, const struct matrix *a, enum matrix_view view,
                 struct error *error);

/* Turns a symmetric matrix into its eigenvectors, as rows, and makes one row of their eigenvalues.
 * The largest comes first. */
bool matrix_eigen(struct matrix *symmetric, struct matrix *eigenvalues, struct error *error);

/* Takes out of each row of the view its parts along some orthonormal rows. */
bool matrix_remove(const struct matrix *matrix, enum matrix_view view, const struct matrix *along,
                   struct error *error);

/* Makes the rows orthonormal, each with those before it. A row is dropped unless more than `least`
 * of its length is new. `kept` is NULL, or receives whether each row stayed. */
bool matrix_orthonormalise(struct matrix *matrix, double least, bool *kept, struct error *error);

/* Turns `sides` into the x of a x = sides, and overwrites `a`. False unless `a` is symmetric and
 * positive definite. */
bool matrix_solve(const struct matrix *a, const struct matrix *sides);

/* Its two halves. The first turns the upper triangle into the U of a = U' U. */
bool matrix_cholesky(const struct matrix *a);
void matrix_substitute(const struct matrix *factor, const struct matrix *sides);
