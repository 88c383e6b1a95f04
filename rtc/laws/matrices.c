#include "rtc/laws/matrices.h"

#include "base/os/memory.h"

#include "ao/modes/projector.h"
#include <stdlib.h>
#include <string.h>

static float *allocate(int rows, int columns, struct error *error)
{
    float *matrix = memory_untouched((size_t)rows * columns, sizeof *matrix);
    if (!matrix)
        error_no_memory(error);
    return matrix;
}

float *matrices_invert_modes(const float *modes, int actuators, int count, struct error *error)
{
    const struct array given = {.rank = 2, .shape = {actuators, count}, .values = (float *)modes};
    struct array inverse = {0};
    if (!projector_of_modes(&inverse, &given, error))
        array_free(&inverse);
    return inverse.values;
}

float *matrices_multiply(const float *left, const float *right, int rows, int inner, int columns,
                         struct error *error)
{
    float *product = allocate(rows, columns, error);
    if (product)
        matrix_float_product(product, (struct float_factor){left, inner, AS_IS},
                             (struct float_factor){right, columns, AS_IS}, rows, inner, columns);
    return product;
}

float *matrices_copy(const float *matrix, int rows, int columns, struct error *error)
{
    float *copy = allocate(rows, columns, error);
    return copy ? memcpy(copy, matrix, (size_t)rows * columns * sizeof *copy) : NULL;
}

void matrices_scale_rows(float *matrix, int rows, int columns, const float *factors)
{
    for (int row = 0; row < rows; row++) {
        float *values = matrix + (size_t)row * columns, factor = factors[row];
        for (int column = 0; column < columns; column++)
            values[column] *= factor;
    }
}
