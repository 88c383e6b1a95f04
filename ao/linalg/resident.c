#include "ao/linalg/resident.h"

#include <string.h>

bool resident_zeros(struct matrix *matrix, int rows, int columns, struct error *error)
{
    *matrix = (struct matrix){rows, columns, solver_in_use->zeros((size_t)rows * columns)};
    return matrix->values || matrix_zeros(matrix, rows, columns, error);
}

bool resident_gather(const struct matrix *sum, const struct gather *gather, struct error *error)
{
    if (matrix_count(sum))
        solver_in_use->add_gathered(sum, gather);
    return solver_in_use->check(error);
}

bool resident_add_sparse_product(const struct matrix *sum, const struct matrix *dense,
                                 const struct sparse_columns *sparse, struct error *error)
{
    if (matrix_count(sum) && matrix_count(dense))
        solver_in_use->add_sparse_product(sum, dense, sparse);
    return solver_in_use->check(error);
}

void resident_combine(struct combination combination)
{
    if (combination.rows && combination.columns)
        solver_in_use->combine(&combination);
}

static struct block block_at(const struct matrix *matrix, int row, int column)
{
    return (struct block){matrix_row(matrix, row) + column, matrix->columns, 1, false};
}

void resident_copy(const struct matrix *to, int row, int column, const struct matrix *from)
{
    resident_combine((struct combination){from->rows, from->columns, block_at(to, row, column),
                                          matrix_block(from, AS_IS), .scale = 1});
}

void resident_scale(const struct matrix *matrix, const double *of_rows, const double *of_columns)
{
    struct block all = matrix_block(matrix, AS_IS);
    resident_combine((struct combination){matrix->rows, matrix->columns, all, all, .scale = 1,
                                          .row_factors = of_rows, .column_factors = of_columns});
}

bool resident_pick_rows(struct matrix *matrix, const int *order, int count, struct error *error)
{
    int in_place = 0;
    while (in_place < count && order[in_place] == in_place)
        in_place++;
    if (in_place == count) {
        matrix->rows = count;
        return true;
    }
    struct matrix picked;
    if (!resident_zeros(&picked, count, matrix->columns, error))
        return false;
    resident_combine((struct combination){count, matrix->columns, matrix_block(&picked, AS_IS),
                                          matrix_block(matrix, AS_IS), .scale = 1, .order = order});
    matrix_replace(matrix, &picked);
    return true;
}

void resident_add_diagonal(const struct matrix *square, const double *values)
{
    const struct block diagonal = {square->values, square->columns + (size_t)1, 0, false};
    resident_combine((struct combination){
        square->rows, 1, diagonal, {(void *)values, .down = 1}, .keep = 1, .scale = 1});
}

void resident_add_block(const struct matrix *sum, int row, int column, double scale,
                        const struct matrix *block, enum matrix_view view)
{
    resident_combine((struct combination){
        view == AS_IS ? block->rows : block->columns, view == AS_IS ? block->columns : block->rows,
        block_at(sum, row, column), matrix_block(block, view), .keep = 1, .scale = scale});
}

void resident_row_dots(double *dots, const struct matrix *a, const struct matrix *b)
{
    memset(dots, 0, a->rows * sizeof *dots);
    if (matrix_count(a))
        solver_in_use->row_dots(dots, a, b);
}

bool resident_dot(double *dot, const struct matrix *a, const struct matrix *b, struct error *error)
{
    struct matrix dots;
    if (!matrix_zeros(&dots, 1, a->rows, error))
        return false;
    resident_row_dots(dots.values, a, b);
    *dot = 0;
    for (int i = 0; i < a->rows; i++)
        *dot += dots.values[i];
    matrix_free(&dots);
    return true;
}
