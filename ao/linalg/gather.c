#include "ao/linalg/gather.h"

#include "ao/linalg/solver.h"
#include "base/core/common.h"

#include <math.h>
#include <string.h>

typedef double quad __attribute__((vector_size(4 * sizeof(double))));

/* Of the four splines that reach a place `t` of the way from the second to the third. */
static inline void spline_weights(quad *weights, double t)
{
    const quad cubic = {-1.0 / 6, 0.5, -0.5, 1.0 / 6}, square = {0.5, -1, 0.5, 0};
    const quad linear = {-0.5, 0, 0.5, 0}, constant = {1.0 / 6, 4.0 / 6, 1.0 / 6, 0};
    *weights = ((cubic * t + square) * t + linear) * t + constant;
}

/* x and y are in steps. */
static inline __attribute__((always_inline)) double
look_up(const struct gather *gather, const struct gather_table *table, double x, double y)
{
    double across = fabs(x), down = fabs(y);
    if (table->factor == 0 || !(across < gather->side - 3 && down < gather->side - 3))
        return 0;
    int column = (int)across, row = (int)down;
    const double *values = gather->values + table->first + (size_t)row * gather->side + column;
    quad along_x, along_y, line, sum = {0};
    spline_weights(&along_x, across - column);
    spline_weights(&along_y, down - row);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        memcpy(&line, values + i * gather->side, sizeof line);
        sum += along_y[i] * line;
    }
    sum *= along_x;
    bool negated = (table->odd_x & (x < 0)) != (table->odd_y & (y < 0));
    return (negated ? -table->factor : table->factor) * ((sum[0] + sum[1]) + (sum[2] + sum[3]));
}

VECTORISED static void add_ray(double *sums, const struct gather *gather, const struct ray *ray,
                               int index, int first_column)
{
    const struct gather_layer *layer = &gather->layers[index];
    const struct gather_table *tables =
        gather->tables + ((size_t)index * gather->kinds + ray->kind) * gather->kinds;
    const struct ray_bundle *columns = &gather->columns;
    double height = layer->height, steps = 1 / gather->step, weight = ray->weight;
    double x = ray->x + height * ray->dx + layer->shift_x;
    double y = ray->y + height * ray->dy + layer->shift_y;
    for (int column = first_column; column < columns->count; column++)
        for (int k = columns->starts[column]; k < columns->starts[column + 1]; k++) {
            const struct ray *other = &columns->rays[k];
            sums[column] +=
                weight * other->weight *
                look_up(gather, &tables[other->kind], (x - other->x - height * other->dx) * steps,
                        (y - other->y - height * other->dy) * steps);
        }
}

void gather_on_host(const struct matrix *sum, const struct gather *gather)
{
    const struct ray_bundle *rows = &gather->rows;
    for (int row = 0; row < rows->count; row++)
        for (int layer = 0; layer < gather->layer_count; layer++)
            for (int k = rows->starts[row]; k < rows->starts[row + 1]; k++)
                add_ray(sum->values + (size_t)row * sum->columns, gather, &rows->rays[k], layer,
                        gather->upper ? row : 0);
}
