#include "ao/linalg/resident.h"

#include "ao/linalg/vector.h"

bool resident_zeros(struct matrix *matrix, int rows, int columns, struct error *error)
{
    return matrix_zeros(matrix, rows, columns, error);
}

void resident_free(struct matrix *matrix)
{
    matrix_free(matrix);
}

bool resident_gather(const struct matrix *sum, const struct gather *gather, struct error *error)
{
    (void)error;
    gather_on_host(sum, gather);
    return true;
}

bool resident_add_sparse_product(const struct matrix *sum, const struct matrix *dense,
                                 const struct sparse_columns *sparse, struct error *error)
{
    (void)error;
    for (int row = 0; row < sum->rows; row++) {
        const double *values = matrix_row(dense, row);
        for (int column = 0; column < sum->columns; column++) {
            double total = 0;
            for (size_t k = sparse->starts[column]; k < sparse->starts[column + 1]; k++)
                total += sparse->values[k] * values[sparse->indices[k]];
            matrix_row(sum, row)[column] += total;
        }
    }
    return true;
}

void resident_add_diagonal(const struct matrix *square, const double *values)
{
    for (int i = 0; i < square->rows; i++)
        matrix_row(square, i)[i] += values[i];
}

void resident_add_block(const struct matrix *sum, int row, int column, double scale,
                        const struct matrix *block, enum matrix_view view)
{
    for (int i = 0; view == AS_IS && i < block->rows; i++)
        vector_add(matrix_row(sum, row + i) + column, scale, matrix_row(block, i), block->columns,
                   1);
    for (int i = 0; view == TRANSPOSED && i < block->columns; i++)
        for (int k = 0; k < block->rows; k++)
            matrix_row(sum, row + i)[column + k] += scale * matrix_row(block, k)[i];
}

void resident_row_dots(double *dots, const struct matrix *a, const struct matrix *b)
{
    for (int row = 0; row < a->rows; row++)
        dots[row] = vector_dot(matrix_row(a, row), matrix_row(b, row), a->columns);
}

void resident_to_floats(float *values, const struct matrix *matrix, enum matrix_view view)
{
    matrix_to_floats(values, matrix, view);
}
