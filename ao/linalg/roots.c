#include "ao/linalg/roots.h"

#include <lapacke.h>

/* They are the eigenvalues of the companion matrix. */
bool roots_find(const double *a, int order, double *real, double *imaginary)
{
    double companion[ROOTS_MAX_ORDER * ROOTS_MAX_ORDER], work[8 * ROOTS_MAX_ORDER];
    if (order > ROOTS_MAX_ORDER)
        return false;
    for (int column = 0; column < order; column++)
        for (int row = 0; row < order; row++)
            companion[column * order + row] = row == 0 ? -a[column + 1] : row == column + 1;
    return LAPACKE_dgeev_work(LAPACK_COL_MAJOR, 'N', 'N', order, companion, order, real, imaginary,
                              NULL, 1, NULL, 1, work, 8 * ROOTS_MAX_ORDER) == 0;
}
