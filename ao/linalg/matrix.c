#include "ao/linalg/matrix.h"

#include "base/core/common.h"

#include <cblas.h>
#include <lapacke.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_ROWS 64

static size_t count_of(const struct matrix *matrix)
{
    return (size_t)matrix->rows * matrix->columns;
}

static int rows_of(const struct matrix *matrix, enum matrix_view view)
{
    return view == AS_IS ? matrix->rows : matrix->columns;
}

static int columns_of(const struct matrix *matrix, enum matrix_view view)
{
    return view == AS_IS ? matrix->columns : matrix->rows;
}

static enum CBLAS_TRANSPOSE blas_view(enum matrix_view view)
{
    return view == AS_IS ? CblasNoTrans : CblasTrans;
}

bool matrix_zeros(struct matrix *matrix, int rows, int columns, struct error *error)
{
    *matrix = (struct matrix){rows, columns, calloc((size_t)rows * columns + 1, sizeof(double))};
    return matrix->values || error_no_memory(error);
}

void matrix_free(struct matrix *matrix)
{
    free(matrix->values);
    *matrix = (struct matrix){0};
}

void matrix_replace(struct matrix *matrix, struct matrix *fresh)
{
    free(matrix->values);
    *matrix = *fresh;
    *fresh = (struct matrix){0};
}

bool matrix_from_array(struct matrix *matrix, const struct array *array, enum matrix_view view,
                       struct error *error)
{
    struct matrix shape = {(int)array->shape[0], array->rank > 1 ? (int)array->shape[1] : 1, NULL};
    if (!matrix_zeros(matrix, rows_of(&shape, view), columns_of(&shape, view), error))
        return false;
    size_t down = view == AS_IS ? shape.columns : 1, right = view == AS_IS ? 1 : shape.rows;
    for (size_t row = 0; row < (size_t)shape.rows; row++)
        for (size_t column = 0; column < (size_t)shape.columns; column++)
            matrix->values[row * down + column * right] =
                array->values[row * shape.columns + column];
    return true;
}

bool matrix_to_array(struct array *array, const struct matrix *matrix, enum matrix_view view,
                     struct error *error)
{
    *array = (struct array){.rank = 2,
                            .shape = {rows_of(matrix, view), columns_of(matrix, view)},
                            .values = calloc(count_of(matrix) + 1, sizeof(float)),
                            .format = PIXEL_F32};
    if (!array->values)
        return error_no_memory(error);
    size_t down = view == AS_IS ? matrix->columns : 1, right = view == AS_IS ? 1 : matrix->rows;
    for (int row = 0; row < matrix->rows; row++)
        for (int column = 0; column < matrix->columns; column++)
            array->values[row * down + column * right] = (float)matrix_row(matrix, row)[column];
    return true;
}

json_t *matrix_to_json(const struct matrix *matrix)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count_of(matrix); i++)
        json_array_append_new(list, json_from_number(matrix->values[i]));
    return list;
}

bool matrix_append(struct matrix *matrix, const struct matrix *rows, struct error *error)
{
    size_t before = count_of(matrix);
    double *values = realloc(matrix->values, (before + count_of(rows) + 1) * sizeof *values);
    if (!values)
        return error_no_memory(error);
    memcpy(values + before, rows->values, count_of(rows) * sizeof *values);
    *matrix = (struct matrix){matrix->rows + rows->rows, rows->columns, values};
    return true;
}

double matrix_row_norm(const struct matrix *matrix, int row)
{
    return cblas_dnrm2(matrix->columns, matrix_row(matrix, row), 1);
}

void matrix_scale_row(const struct matrix *matrix, int row, double factor)
{
    cblas_dscal(matrix->columns, factor, matrix_row(matrix, row), 1);
}

void matrix_add_product(const struct matrix *sum, double scale, const struct matrix *a,
                        enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view)
{
    if (count_of(a) && count_of(b))
        cblas_dgemm(CblasRowMajor, blas_view(a_view), blas_view(b_view), sum->rows, sum->columns,
                    columns_of(a, a_view), scale, a->values, a->columns, b->values, b->columns, 1,
                    sum->values, sum->columns);
}

bool matrix_product(struct matrix *product, const struct matrix *a, enum matrix_view a_view,
                    const struct matrix *b, enum matrix_view b_view, struct error *error)
{
    if (!matrix_zeros(product, rows_of(a, a_view), columns_of(b, b_view), error))
        return false;
    matrix_add_product(product, 1, a, a_view, b, b_view);
    return true;
}

bool matrix_gram(struct matrix *gram, const struct matrix *a, enum matrix_view view,
                 struct error *error)
{
    int size = rows_of(a, view);
    if (!matrix_zeros(gram, size, size, error))
        return false;
    if (count_of(a))
        cblas_dsyrk(CblasRowMajor, CblasUpper, blas_view(view), size, columns_of(a, view), 1,
                    a->values, a->columns, 0, gram->values, size);
    for (int row = 0; row < size; row++)
        for (int column = 0; column < row; column++)
            matrix_row(gram, row)[column] = matrix_row(gram, column)[row];
    return true;
}

/* LAPACK reads columns where we store rows, which is all the same for a symmetric matrix. */
bool matrix_eigen(struct matrix *symmetric, struct matrix *eigenvalues, struct error *error)
{
    int size = symmetric->rows;
    if (!matrix_zeros(eigenvalues, 1, size, error))
        return false;
    int info = LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', size, symmetric->values, GREATER(size, 1),
                              eigenvalues->values);
    if (info == LAPACK_WORK_MEMORY_ERROR)
        return error_no_memory(error);
    if (info != 0)
        return error_runtime(error, "the eigenvalue decomposition failed (dsyevd: %d)", info);
    for (int low = 0, high = size - 1; low < high; low++, high--) {
        cblas_dswap(size, matrix_row(symmetric, low), 1, matrix_row(symmetric, high), 1);
        cblas_dswap(1, eigenvalues->values + low, 1, eigenvalues->values + high, 1);
    }
    return true;
}

bool matrix_remove(const struct matrix *matrix, enum matrix_view view, const struct matrix *along,
                   struct error *error)
{
    struct matrix parts;
    if (!matrix_product(&parts, matrix, view, along, TRANSPOSED, error))
        return false;
    if (view == AS_IS)
        matrix_add_product(matrix, -1, &parts, AS_IS, along, AS_IS);
    else
        matrix_add_product(matrix, -1, along, TRANSPOSED, &parts, TRANSPOSED);
    matrix_free(&parts);
    return true;
}

/* The second pass takes out what rounding left of the first. */
static void remove_parts(const struct matrix *rows, const struct matrix *along, double *room)
{
    const struct matrix parts = {rows->rows, along->rows, room};
    for (int pass = 0; pass < 2; pass++) {
        memset(room, 0, count_of(&parts) * sizeof *room);
        matrix_add_product(&parts, 1, rows, AS_IS, along, TRANSPOSED);
        matrix_add_product(rows, -1, &parts, AS_IS, along, AS_IS);
    }
}

/* Gram-Schmidt, a block at a time, so that nearly all the work is in large products. */
bool matrix_orthonormalise(struct matrix *matrix, double least, bool *kept, struct error *error)
{
    struct matrix room;
    if (!matrix_zeros(&room, BLOCK_ROWS, matrix->rows, error))
        return false;
    int count = 0;
    for (int first = 0; first < matrix->rows; first += BLOCK_ROWS) {
        struct matrix block = matrix_rows(matrix, first, LESSER(BLOCK_ROWS, matrix->rows - first));
        struct matrix earlier = matrix_rows(matrix, 0, count);
        double lengths[BLOCK_ROWS];
        for (int i = 0; i < block.rows; i++)
            lengths[i] = matrix_row_norm(&block, i);
        remove_parts(&block, &earlier, room.values);
        for (int i = 0; i < block.rows; i++) {
            struct matrix row = matrix_rows(&block, i, 1);
            struct matrix recent = matrix_rows(matrix, earlier.rows, count - earlier.rows);
            remove_parts(&row, &recent, room.values);
            double length = matrix_row_norm(&row, 0);
            bool stays = length > least * lengths[i];
            if (kept)
                kept[first + i] = stays;
            if (!stays)
                continue;
            matrix_scale_row(&row, 0, 1 / length);
            memmove(matrix_row(matrix, count++), row.values, row.columns * sizeof(double));
        }
    }
    matrix->rows = count;
    matrix_free(&room);
    return true;
}

bool matrix_solve(const struct matrix *a, const struct matrix *sides)
{
    int size = a->rows;
    if (LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', size, a->values, size) != 0)
        return false;
    for (int pass = 0; pass < 2; pass++)
        cblas_dtrsm(CblasRowMajor, CblasLeft, CblasUpper, pass ? CblasNoTrans : CblasTrans,
                    CblasNonUnit, size, sides->columns, 1, a->values, size, sides->values,
                    sides->columns);
    return true;
}
