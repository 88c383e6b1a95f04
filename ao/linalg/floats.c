#include "ao/linalg/floats.h"

#include "ao/linalg/vector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool floats_zeros(struct array *array, size_t rows, size_t columns, struct error *error)
{
    *array =
        (struct array){2, {rows, columns}, array_calloc(rows * columns, sizeof(float)), PIXEL_F32};
    return array->values || error_no_memory(error);
}

bool floats_copy(struct array *copy, const struct array *array, struct error *error)
{
    *copy = *array;
    if (!(copy->values = array_calloc(array_count(array), sizeof(float))))
        return error_no_memory(error);
    memcpy(copy->values, array->values, array_count(array) * sizeof(float));
    return true;
}

bool floats_product(struct array *product, const struct array *a, enum matrix_view a_view,
                    const struct array *b, enum matrix_view b_view, struct error *error)
{
    size_t rows = a->shape[a_view != AS_IS], inner = a->shape[a_view == AS_IS],
           columns = b->shape[b_view == AS_IS];
    if (!floats_zeros(product, rows, columns, error))
        return false;
    matrix_float_product(product->values,
                         (struct float_factor){a->values, (int)a->shape[1], a_view},
                         (struct float_factor){b->values, (int)b->shape[1], b_view}, (int)rows,
                         (int)inner, (int)columns);
    return true;
}

double floats_squares(const struct array *array, int first_row, int rows, int first_column,
                      int columns)
{
    double sum = 0;
    for (int row = first_row; row < first_row + rows; row++)
        sum += pow(vector_float_norm(floats_row(array, row) + first_column, columns), 2);
    return sum;
}
