/* LAPACK reads columns where we store rows, so its lower triangle is our upper one. */
#include "ao/linalg/matrix.h"

#include "base/core/common.h"
#include "base/core/parallel.h"

#include <cblas.h>
#include <lapacke.h>

/* Rows that are transposed together, or a large matrix would miss the cache at every value. */
#define TILE 16

/* OpenBLAS takes a lock in every call. Threads that solve many systems this small would queue for
 * it, for ten times as long as they work. */
#define TINY 16

static double *zeros(size_t count)
{
    (void)count;
    return NULL;
}

static bool holds(const void *values)
{
    (void)values;
    return false;
}

static bool check(struct error *error)
{
    (void)error;
    return true;
}

static bool combine_rows(void *combination, int top, int end)
{
    const struct combination c = *(struct combination *)combination;
    bool by_rows = c.to.right == 1 && c.from.right == 1;
    for (int row = top; by_rows && row < end; row++)
        for (int column = 0; column < c.columns; column++)
            combine_element(&c, row, column);
    for (int first = top; !by_rows && first < end; first += TILE)
        for (int column = 0; column < c.columns; column++)
            for (int row = first; row < LESSER(first + TILE, end); row++)
                combine_element(&c, row, column);
    return true;
}

static void combine(const struct combination *combination)
{
    parallel_run(combination->rows, combination->columns, combine_rows, (void *)combination);
}

static void row_dots(double *dots, const struct matrix *a, const struct matrix *b)
{
    for (int row = 0; row < a->rows; row++)
        dots[row] = cblas_ddot(a->columns, matrix_row(a, row), 1, matrix_row(b, row), 1);
}

static void add_sparse_product(const struct matrix *sum, const struct matrix *dense,
                               const struct sparse_columns *sparse)
{
    for (int row = 0; row < sum->rows; row++)
        for (int column = 0; column < sum->columns; column++)
            matrix_row(sum, row)[column] += sparse_dot(matrix_row(dense, row), sparse, column);
}

static void copy_upper_to_lower(const struct matrix *square)
{
    for (int first = 0; first < square->rows; first += TILE)
        for (int row = first; row < square->rows; row++)
            for (int column = first; column < LESSER(first + TILE, row); column++)
                matrix_row(square, row)[column] = matrix_row(square, column)[row];
}

static void distances(const struct matrix *square, const double *points, double exponent)
{
    for (size_t i = 0; i < (size_t)square->rows; i++)
        for (size_t j = i; j < (size_t)square->rows; j++)
            matrix_row(square, i)[j] = distance_power(points + 2 * i, points + 2 * j, exponent);
    copy_upper_to_lower(square);
}

static enum CBLAS_TRANSPOSE blas_view(enum matrix_view view)
{
    return view == AS_IS ? CblasNoTrans : CblasTrans;
}

static void product(const struct matrix *sum, double keep, double scale, const struct matrix *a,
                    enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view)
{
    cblas_dgemm(CblasRowMajor, blas_view(a_view), blas_view(b_view), sum->rows, sum->columns,
                a_view == AS_IS ? a->columns : a->rows, scale, a->values, a->columns, b->values,
                b->columns, keep, sum->values, sum->columns);
}

static void float_product(float *values, struct float_factor a, struct float_factor b, int rows,
                          int inner, int columns)
{
    cblas_sgemm(CblasRowMajor, blas_view(a.view), blas_view(b.view), rows, columns, inner, 1,
                a.values, a.stride, b.values, b.stride, 0, values, columns);
}

static void gram(const struct matrix *square, const struct matrix *a, enum matrix_view view)
{
    cblas_dsyrk(CblasRowMajor, CblasUpper, blas_view(view), square->rows,
                view == AS_IS ? a->columns : a->rows, 1, a->values, a->columns, 0, square->values,
                square->rows);
    copy_upper_to_lower(square);
}

static int cholesky_tiny(const struct matrix *a)
{
    for (int i = 0; i < a->rows; i++) {
        double *row = matrix_row(a, i);
        for (int k = 0; k < i; k++)
            for (int j = i; j < a->rows; j++)
                row[j] -= matrix_row(a, k)[i] * matrix_row(a, k)[j];
        if (!(row[i] > 0))
            return i;
        double pivot = sqrt(row[i]);
        for (int j = i; j < a->rows; j++)
            row[j] /= pivot;
    }
    return a->rows;
}

static void substitute_tiny(const struct matrix *factor, double *side)
{
    for (int i = 0; i < factor->rows; i++) {
        side[i] /= matrix_row(factor, i)[i];
        for (int j = i + 1; j < factor->rows; j++)
            side[j] -= matrix_row(factor, i)[j] * side[i];
    }
    for (int i = factor->rows - 1; i >= 0; i--) {
        for (int j = i + 1; j < factor->rows; j++)
            side[i] -= matrix_row(factor, i)[j] * side[j];
        side[i] /= matrix_row(factor, i)[i];
    }
}

static int cholesky(const struct matrix *a)
{
    if (a->rows <= TINY)
        return cholesky_tiny(a);
    int info = LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', a->rows, a->values, a->rows);
    return info == 0 ? a->rows : info > 0 ? info - 1 : 0; /* a NaN makes it negative */
}

static void substitute(const struct matrix *factor, const struct matrix *sides)
{
    if (factor->rows <= TINY && sides->columns == 1) {
        substitute_tiny(factor, sides->values);
        return;
    }
    for (int pass = 0; pass < 2; pass++)
        cblas_dtrsm(CblasRowMajor, CblasLeft, CblasUpper, pass ? CblasNoTrans : CblasTrans,
                    CblasNonUnit, factor->rows, sides->columns, 1, factor->values, factor->rows,
                    sides->values, sides->columns);
}

static bool eigen(const struct matrix *symmetric, double *eigenvalues, struct error *error)
{
    int size = symmetric->rows;
    int info =
        LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', size, symmetric->values, size, eigenvalues);
    if (info == LAPACK_WORK_MEMORY_ERROR)
        return error_no_memory(error);
    return info == 0 ||
           error_runtime(error, "the eigenvalue decomposition failed (dsyevd: %d)", info);
}

const struct solver solver_lapack = {
    .name = "lapack",
    .zeros = zeros,
    .holds = holds,
    .check = check,
    .combine = combine,
    .row_dots = row_dots,
    .add_gathered = gather_on_host,
    .add_sparse_product = add_sparse_product,
    .distances = distances,
    .product = product,
    .float_product = float_product,
    .gram = gram,
    .cholesky = cholesky,
    .substitute = substitute,
    .eigen = eigen,
};

const struct solver *_Atomic solver_in_use = &solver_lapack;
