#include "tools/inverse.h"

#include "base/common.h"

#include <cblas.h>
#include <lapacke.h>
#include <stdlib.h>

/* LAPACK reads columns where we store rows, so it decomposes the transpose and nothing is copied.
 * In its order, u is (columns, count) and vt is (count, rows). */
struct factors {
    int rows, columns, count;
    float *u, *singular, *vt;
};

static bool decompose(struct factors *svd, float *matrix, struct error *error)
{
    int info = LAPACKE_sgesdd(LAPACK_COL_MAJOR, 'S', svd->columns, svd->rows, matrix, svd->columns,
                              svd->singular, svd->u, svd->columns, svd->vt, svd->count);
    if (info == LAPACK_WORK_MEMORY_ERROR)
        return error_no_memory(error);
    if (info != 0)
        return error_runtime(error, "the singular value decomposition failed (sgesdd: %d)", info);
    return svd->singular[0] > 0 || error_input(error, "the matrix is all zeros");
}

static int count_above(const struct factors *svd, double cutoff)
{
    int count = 1;
    while (count < svd->count && svd->singular[count] > cutoff * svd->singular[0])
        count++;
    return count;
}

static bool choose_modes(const struct factors *svd, struct inverse_limit limit,
                         struct inverse_report *report, struct error *error)
{
    int rank = count_above(svd, INVERSE_MIN_CUTOFF);
    if (limit.modes > rank)
        return error_input(error, "the matrix has only %d independent modes, not %d; ask for fewer",
                           rank, limit.modes);
    int modes = limit.modes ? limit.modes : LESSER(rank, count_above(svd, limit.cutoff));
    *report = (struct inverse_report){.modes = modes,
                                      .modes_possible = svd->count,
                                      .condition = svd->singular[0] / svd->singular[modes - 1]};
    return true;
}

static bool compose(struct array *inverse, struct factors *svd, int modes, struct error *error)
{
    *inverse = (struct array){.rank = 2, .shape = {svd->columns, svd->rows}, .format = PIXEL_F32};
    inverse->values = calloc((size_t)svd->columns * svd->rows, sizeof(float));
    if (!inverse->values)
        return error_no_memory(error);
    for (int mode = 0; mode < modes; mode++)
        cblas_sscal(svd->columns, 1 / svd->singular[mode], svd->u + (size_t)mode * svd->columns, 1);
    cblas_sgemm(CblasColMajor, CblasTrans, CblasTrans, svd->rows, svd->columns, modes, 1, svd->vt,
                svd->count, svd->u, svd->columns, 0, inverse->values, svd->rows);
    return true;
}

bool inverse_truncated(struct array *inverse, struct array *matrix, struct inverse_limit limit,
                       struct inverse_report *report, struct error *error)
{
    size_t rows = matrix->shape[0], columns = matrix->shape[1], count = LESSER(rows, columns);
    float *room = malloc(count * (1 + columns + rows) * sizeof *room);
    if (!room)
        return error_no_memory(error);
    struct factors svd = {rows,
                          columns,
                          count,
                          .singular = room,
                          .u = room + count,
                          .vt = room + count * (1 + columns)};
    bool done = decompose(&svd, matrix->values, error) &&
                choose_modes(&svd, limit, report, error) &&
                compose(inverse, &svd, report->modes, error);
    free(room);
    return done;
}
