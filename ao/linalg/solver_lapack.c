/* LAPACK reads columns where we store rows, so its lower triangle is our upper one. */
#include "ao/linalg/solver.h"

#include <cblas.h>
#include <lapacke.h>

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
}

static int cholesky(const struct matrix *a)
{
    int info = LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', a->rows, a->values, a->rows);
    return info == 0 ? a->rows : info > 0 ? info - 1 : 0; /* a NaN makes it negative */
}

static void substitute(const struct matrix *factor, const struct matrix *sides)
{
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

const struct solver solver_lapack = {"lapack", product,    float_product, gram,
                                     cholesky, substitute, eigen};

const struct solver *_Atomic solver_in_use = &solver_lapack;
