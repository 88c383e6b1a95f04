#include "rtc/laws/matrices.h"

#include "ao/linalg/resident.h"
#include "ao/modes/projector.h"
#include "base/core/common.h"
#include "base/os/memory.h"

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

static bool multiply(float *product, const float *left, const float *right, int rows, int inner,
                     int columns, struct error *error)
{
    matrix_float_product(product, (struct float_factor){left, inner, AS_IS},
                         (struct float_factor){right, columns, AS_IS}, rows, inner, columns);
    return solver_in_use->check(error);
}

float *matrices_multiply(const float *left, const float *right, int rows, int inner, int columns,
                         struct error *error)
{
    float *product = allocate(rows, columns, error);
    if (product && multiply(product, left, right, rows, inner, columns, error))
        return product;
    free(product);
    return NULL;
}

float *matrices_multiply_resident(struct matrix *room, const float *left, const float *right,
                                  int rows, int inner, int columns, struct error *error)
{
    bool done = resident_zeros(room, rows, DIVIDE_UP(columns, 2), error) &&
                multiply((float *)room->values, left, right, rows, inner, columns, error);
    return done ? (float *)room->values : NULL;
}

float *matrices_copy(const float *matrix, int rows, int columns, struct error *error)
{
    float *copy = allocate(rows, columns, error);
    return copy ? memcpy(copy, matrix, (size_t)rows * columns * sizeof *copy) : NULL;
}

bool matrices_scale_rows(float *matrix, int rows, int columns, const float *factors,
                         struct error *error)
{
    const struct block all = {matrix, columns, 1, true};
    struct matrix wide;
    if (!matrix_from_array(&wide, &(struct array){1, {rows}, (float *)factors, PIXEL_F32}, AS_IS,
                           error))
        return false;
    resident_combine(
        (struct combination){rows, columns, all, all, .scale = 1, .row_factors = wide.values});
    matrix_free(&wide);
    return true;
}
