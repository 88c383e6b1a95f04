#include "ao/linalg/floats.h"

#include "ao/linalg/resident.h"
#include "ao/linalg/vector.h"
#include "base/core/common.h"
#include "base/core/parallel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BAND_ROWS 512 /* that are in double precision at a time */

static int rows_of(const struct array *array, enum matrix_view view)
{
    return (int)array->shape[view != AS_IS];
}

static int columns_of(const struct array *array, enum matrix_view view)
{
    return (int)array->shape[view == AS_IS];
}

static struct block block_of(const struct array *array, enum matrix_view view)
{
    size_t stride = array->shape[1];
    return (struct block){array->values, view == AS_IS ? stride : 1, view == AS_IS ? 1 : stride,
                          true};
}

static bool is_resident(const struct array *array)
{
    return solver_in_use->holds(array->values);
}

bool floats_zeros(struct array *array, size_t rows, size_t columns, struct error *error)
{
    *array = floats_view(array_calloc(rows * columns, sizeof(float)), rows, columns);
    return array->values || error_no_memory(error);
}

/* It has no values unless the solver has memory for them. */
static struct array resident_floats(size_t rows, size_t columns)
{
    return floats_view((float *)solver_in_use->zeros(DIVIDE_UP(rows * columns, 2)), rows, columns);
}

static bool zeros_beside(struct array *array, size_t rows, size_t columns, bool resident,
                         struct error *error)
{
    *array = resident ? resident_floats(rows, columns) : (struct array){0};
    return array->values || floats_zeros(array, rows, columns, error);
}

void floats_free(struct array *array)
{
    matrix_free(&(struct matrix){.values = (double *)array->values});
    *array = (struct array){0};
}

static void combine(const struct array *to, double keep, double scale, const struct array *from,
                    enum matrix_view view)
{
    resident_combine((struct combination){rows_of(to, AS_IS), columns_of(to, AS_IS),
                                          block_of(to, AS_IS), block_of(from, view), keep,
                                          .scale = scale});
}

const struct array *floats_at_hand(struct array *room, const struct array *array)
{
    if (!room->values && !is_resident(array) &&
        (*room = resident_floats(array->shape[0], array->shape[1])).values)
        combine(room, 0, 1, array, AS_IS);
    return room->values ? room : array;
}

bool floats_make_resident(struct array *array, struct error *error)
{
    struct array room = {0};
    if (floats_at_hand(&room, array) == array)
        return true;
    if (!solver_in_use->check(error)) {
        floats_free(&room);
        return false;
    }
    array_free(array);
    *array = room;
    return true;
}

bool floats_bring_back(struct array *array, struct error *error)
{
    if (!is_resident(array))
        return solver_in_use->check(error);
    struct array resident = *array;
    bool done = floats_copy_to_host(array, &resident, error);
    floats_free(&resident);
    return done;
}

struct copying {
    float *to;
    const float *from;
    size_t count;
};

static bool copy_parts(void *context, int first, int end)
{
    const struct copying *job = context;
    size_t start = first * PARALLEL_PART, stop = LESSER(end * PARALLEL_PART, job->count);
    memcpy(job->to + start, job->from + start, (stop - start) * sizeof(float));
    return true;
}

static bool copy_resident(struct array *copy, const struct array *array, bool stays,
                          struct error *error)
{
    if (!zeros_beside(copy, array->shape[0], array->shape[1], stays, error))
        return false;
    combine(copy, 0, 1, array, AS_IS);
    return solver_in_use->check(error);
}

bool floats_copy_to_host(struct array *copy, const struct array *array, struct error *error)
{
    if (is_resident(array))
        return copy_resident(copy, array, false, error);
    size_t count = array_count(array);
    *copy = *array;
    if (!(copy->values = array_calloc(count, sizeof(float))))
        return error_no_memory(error);
    return parallel_run((int)DIVIDE_UP(count, PARALLEL_PART), PARALLEL_PART, copy_parts,
                        &(struct copying){copy->values, array->values, count});
}

bool floats_copy(struct array *copy, const struct array *array, struct error *error)
{
    return is_resident(array) ? copy_resident(copy, array, true, error)
                              : floats_copy_to_host(copy, array, error);
}

bool floats_product(struct array *product, const struct array *a, enum matrix_view a_view,
                    const struct array *b, enum matrix_view b_view, struct error *error)
{
    int rows = rows_of(a, a_view), columns = columns_of(b, b_view);
    if (!zeros_beside(product, rows, columns, is_resident(a) || is_resident(b), error))
        return false;
    if (array_count(a))
        matrix_float_product(product->values,
                             (struct float_factor){a->values, (int)a->shape[1], a_view},
                             (struct float_factor){b->values, (int)b->shape[1], b_view}, rows,
                             columns_of(a, a_view), columns);
    return solver_in_use->check(error);
}

void floats_add(const struct array *sum, double scale, const struct array *array,
                enum matrix_view view)
{
    combine(sum, 1, scale, array, view);
}

void floats_scale(const struct array *array, const double *of_rows, const double *of_columns)
{
    struct block all = block_of(array, AS_IS);
    resident_combine((struct combination){rows_of(array, AS_IS), columns_of(array, AS_IS), all, all,
                                          .scale = 1, .row_factors = of_rows,
                                          .column_factors = of_columns});
}

bool floats_diagonal(struct matrix *diagonal, const struct array *square, struct error *error)
{
    if (!matrix_zeros(diagonal, 1, rows_of(square, AS_IS), error))
        return false;
    const struct block from = {square->values, 0, square->shape[1] + 1, true};
    resident_combine((struct combination){1, diagonal->columns, matrix_block(diagonal, AS_IS), from,
                                          .scale = 1});
    return solver_in_use->check(error);
}

static void read_band(const struct matrix *band, struct block from, int first)
{
    from.values = (float *)from.values + first * from.down;
    resident_combine((struct combination){band->rows, band->columns, matrix_block(band, AS_IS),
                                          from, .scale = 1});
}

bool floats_row_dots(struct matrix *dots, const struct array *a, enum matrix_view a_view,
                     const struct array *b, enum matrix_view b_view, struct error *error)
{
    int rows = rows_of(a, a_view), columns = columns_of(a, a_view);
    struct matrix left = {0}, right = {0};
    bool done = matrix_zeros(dots, 1, rows, error) &&
                resident_zeros(&left, LESSER(rows, BAND_ROWS), columns, error) &&
                resident_zeros(&right, left.rows, columns, error);
    for (int first = 0; done && first < rows; first += BAND_ROWS) {
        left.rows = right.rows = LESSER(rows - first, BAND_ROWS);
        read_band(&left, block_of(a, a_view), first);
        read_band(&right, block_of(b, b_view), first);
        resident_row_dots(dots->values + first, &left, &right);
    }
    matrix_free(&left);
    matrix_free(&right);
    return done && solver_in_use->check(error);
}

double floats_squares(const struct array *array, int first_row, int rows, int first_column,
                      int columns)
{
    double sum = 0;
    for (int row = first_row; row < first_row + rows; row++)
        sum += pow(vector_float_norm(floats_row(array, row) + first_column, columns), 2);
    return sum;
}
