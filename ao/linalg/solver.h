/* The work on large matrices. Callers use matrix.h and resident.h, which hand it to the solver in
 * use.
 *
 * No matrix has a side of 0, and each is finished when the call returns. It lies on the host, or is
 * resident: in the solver's own memory. Lists of factors, rows and places are always on the host.
 */
#pragma once

#include "ao/linalg/elements.h"
#include "ao/linalg/gather.h"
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

    /* Resident zeros; or NULL, if the matrix is to lie on the host. */
    double *(*zeros)(size_t count);
    bool (*holds)(const void *values); /* whether they lie within a resident matrix */
    void (*release)(double *values);

    /* Fails if work on a resident matrix has, in this thread and since the last check. */
    bool (*check)(struct error *error);

    void (*combine)(const struct combination *combination);
    void (*row_dots)(double *dots, const struct matrix *a, const struct matrix *b);
    void (*add_gathered)(const struct matrix *sum, const struct gather *gather);
    void (*add_sparse_product)(const struct matrix *sum, const struct matrix *dense,
                               const struct sparse_columns *sparse);

    /* The distances among points, each an x and a y, to a power. */
    void (*distances)(const struct matrix *square, const double *points, double exponent);

    /* sum = keep sum + scale a b */
    void (*product)(const struct matrix *sum, double keep, double scale, const struct matrix *a,
                    enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view);

    /* product = a b, which are (rows, inner) and (inner, columns) as viewed. Each may lie within a
     * resident matrix. */
    void (*float_product)(float *product, struct float_factor a, struct float_factor b, int rows,
                          int inner, int columns);

    /* The view times its own transpose. */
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
