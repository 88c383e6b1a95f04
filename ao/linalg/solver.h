/* The work that grows as the cube of a system's size: products, Cholesky and eigenvectors. Callers
 * use matrix.h, which hands it to the solver in use.
 *
 * Every matrix is in host memory, has no side of 0, and is finished when the call returns. So a
 * solver on a device copies in and out, and passes to solver_lapack whatever it cannot do. */
#pragma once

#include "base/core/error.h"

/* How a factor, or an array, is read. */
enum matrix_view { AS_IS, TRANSPOSED };

struct matrix {
    int rows, columns;
    double *values; /* row by row */
};

/* A factor in single precision, as the loop keeps its matrices. It may be part of a wider one. */
struct float_factor {
    const float *values;
    int stride; /* values from one stored row to the next */
    enum matrix_view view;
};

struct solver {
    const char *name;

    /* sum = keep sum + scale a b */
    void (*product)(const struct matrix *sum, double keep, double scale, const struct matrix *a,
                    enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view);

    /* product = a b, which are (rows, inner) and (inner, columns) as viewed. */
    void (*float_product)(float *product, struct float_factor a, struct float_factor b, int rows,
                          int inner, int columns);

    /* The upper triangle of the view times its own transpose. */
    void (*gram)(const struct matrix *gram, const struct matrix *a, enum matrix_view view);

    /* Turns the upper triangle into the U of a = U' U. Returns how many rows it finished, which is
     * all of them if `a` is positive definite. */
    int (*cholesky)(const struct matrix *a);

    /* Turns `sides` into the x of U' U x = sides. */
    void (*substitute)(const struct matrix *factor, const struct matrix *sides);

    /* Turns a symmetric matrix into its eigenvectors, as rows, the least eigenvalue's first. */
    bool (*eigen)(const struct matrix *symmetric, double *eigenvalues, struct error *error);
};

extern const struct solver solver_lapack;

/* It begins as solver_lapack. Any thread may call it. */
extern const struct solver *_Atomic solver_in_use;
