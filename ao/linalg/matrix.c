#include "ao/linalg/matrix.h"

#include "ao/linalg/resident.h"
#include "ao/linalg/vector.h"
#include "base/core/common.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_ROWS 64

static int rows_of(const struct matrix *matrix, enum matrix_view view)
{
    return view == AS_IS ? matrix->rows : matrix->columns;
}

static int columns_of(const struct matrix *matrix, enum matrix_view view)
{
    return view == AS_IS ? matrix->columns : matrix->rows;
}

bool matrix_zeros(struct matrix *matrix, int rows, int columns, struct error *error)
{
    *matrix = (struct matrix){rows, columns, array_calloc((size_t)rows * columns, sizeof(double))};
    return matrix->values || error_no_memory(error);
}

/* It is resident if `a` or `b` is. */
static bool zeros_beside(struct matrix *matrix, int rows, int columns, const struct matrix *a,
                         const struct matrix *b, struct error *error)
{
    bool resident = solver_in_use->holds(a->values) || solver_in_use->holds(b->values);
    return (resident ? resident_zeros : matrix_zeros)(matrix, rows, columns, error);
}

void matrix_free(struct matrix *matrix)
{
    if (solver_in_use->holds(matrix->values))
        solver_in_use->release(matrix->values);
    else
        free(matrix->values);
    *matrix = (struct matrix){0};
}

void matrix_replace(struct matrix *matrix, struct matrix *fresh)
{
    matrix_free(matrix);
    *matrix = *fresh;
    *fresh = (struct matrix){0};
}

static bool from_array(struct matrix *matrix, const struct array *array, enum matrix_view view,
                       bool resident, struct error *error)
{
    struct matrix shape = {(int)array->shape[0], array->rank > 1 ? (int)array->shape[1] : 1, NULL};
    if (!(resident ? resident_zeros : matrix_zeros)(matrix, rows_of(&shape, view),
                                                    columns_of(&shape, view), error))
        return false;
    struct block from = matrix_block(&shape, view);
    from.values = array->values;
    from.single = true;
    resident_combine((struct combination){matrix->rows, matrix->columns,
                                          matrix_block(matrix, AS_IS), from, .scale = 1});
    return true;
}

bool matrix_from_array(struct matrix *matrix, const struct array *array, enum matrix_view view,
                       struct error *error)
{
    return from_array(matrix, array, view, false, error);
}

bool resident_from_array(struct matrix *matrix, const struct array *array, enum matrix_view view,
                         struct error *error)
{
    return from_array(matrix, array, view, true, error);
}

bool matrix_to_array(struct array *array, const struct matrix *matrix, enum matrix_view view,
                     struct error *error)
{
    *array = (struct array){.rank = 2,
                            .shape = {rows_of(matrix, view), columns_of(matrix, view)},
                            .values = array_calloc(matrix_count(matrix), sizeof(float)),
                            .format = PIXEL_F32};
    if (!array->values)
        return error_no_memory(error);
    matrix_to_floats(array->values, matrix, view);
    return solver_in_use->check(error);
}

void matrix_to_floats(float *values, const struct matrix *matrix, enum matrix_view view)
{
    int rows = rows_of(matrix, view), columns = columns_of(matrix, view);
    resident_combine((struct combination){
        rows, columns, {values, columns, 1, true}, matrix_block(matrix, view), .scale = 1});
}

bool matrix_copy(struct matrix *copy, const struct matrix *matrix, struct error *error)
{
    *copy = (struct matrix){0};
    return matrix_append(copy, matrix, error);
}

bool matrix_append(struct matrix *matrix, const struct matrix *rows, struct error *error)
{
    struct matrix longer;
    if (!zeros_beside(&longer, matrix->rows + rows->rows, rows->columns, matrix, rows, error))
        return false;
    resident_copy(&longer, 0, 0, matrix);
    resident_copy(&longer, matrix->rows, 0, rows);
    matrix_replace(matrix, &longer);
    return true;
}

double matrix_row_norm(const struct matrix *matrix, int row)
{
    return vector_norm(matrix_row(matrix, row), matrix->columns);
}

void matrix_scale_row(const struct matrix *matrix, int row, double factor)
{
    vector_scale(matrix_row(matrix, row), matrix->columns, factor);
}

double matrix_largest_diagonal(const struct matrix *square)
{
    double largest = 0;
    for (int i = 0; i < square->rows; i++)
        largest = fmax(largest, matrix_row(square, i)[i]);
    return largest;
}

void matrix_add_to_diagonal(const struct matrix *square, double value)
{
    const struct block diagonal = {square->values, square->columns + (size_t)1, 0, false};
    resident_combine(
        (struct combination){square->rows, 1, diagonal, {.values = &value}, .keep = 1, .scale = 1});
}

void matrix_add_product(const struct matrix *sum, double scale, const struct matrix *a,
                        enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view)
{
    if (matrix_count(a) && matrix_count(b))
        solver_in_use->product(sum, 1, scale, a, a_view, b, b_view);
}

bool matrix_product(struct matrix *product, const struct matrix *a, enum matrix_view a_view,
                    const struct matrix *b, enum matrix_view b_view, struct error *error)
{
    if (!zeros_beside(product, rows_of(a, a_view), columns_of(b, b_view), a, b, error))
        return false;
    if (matrix_count(a) && matrix_count(b))
        solver_in_use->product(product, 0, 1, a, a_view, b, b_view);
    return true;
}

void matrix_float_product(float *product, struct float_factor a, struct float_factor b, int rows,
                          int inner, int columns)
{
    if (inner == 0)
        memset(product, 0, (size_t)rows * columns * sizeof *product);
    else if (rows && columns)
        solver_in_use->float_product(product, a, b, rows, inner, columns);
}

bool matrix_gram(struct matrix *gram, const struct matrix *a, enum matrix_view view,
                 struct error *error)
{
    int size = rows_of(a, view);
    if (!zeros_beside(gram, size, size, a, a, error))
        return false;
    if (matrix_count(a))
        solver_in_use->gram(gram, a, view);
    return true;
}

bool matrix_eigen(struct matrix *symmetric, struct matrix *eigenvalues, struct error *error)
{
    int size = symmetric->rows;
    if (!matrix_zeros(eigenvalues, 1, size, error))
        return false;
    struct block all = matrix_block(symmetric, AS_IS); /* negated, for the order */
    resident_combine((struct combination){size, size, all, all, .scale = -1});
    if (size && !solver_in_use->eigen(symmetric, eigenvalues->values, error))
        return false;
    matrix_scale_row(eigenvalues, 0, -1);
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
        memset(room, 0, matrix_count(&parts) * sizeof *room);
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

bool matrix_cholesky(const struct matrix *a)
{
    return !a->rows || solver_in_use->cholesky(a) == a->rows;
}

void matrix_substitute(const struct matrix *factor, const struct matrix *sides)
{
    if (matrix_count(sides))
        solver_in_use->substitute(factor, sides);
}

bool matrix_solve(const struct matrix *a, const struct matrix *sides)
{
    bool definite = matrix_cholesky(a);
    if (definite)
        matrix_substitute(a, sides);
    return definite;
}
