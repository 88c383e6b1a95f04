/* A matrix whose every element is looked up in small tables, by the baseline between two rays:
 *
 *     sum[i][j] += the sum over the layers, the rays a of row i and the rays b of column j, of
 *                  a.weight b.weight table(layer, a.kind, b.kind)(place of a - place of b + shift)
 *
 * where a ray's place in a layer is (x + height dx, y + height dy). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct matrix;

struct ray {
    double x, y, dx, dy, weight;
    int kind;
};

/* Entry i is the sum of rays[starts[i]] up to rays[starts[i + 1]]: of one, as a rule. */
struct ray_bundle {
    int count;
    int *starts;
    struct ray *rays;
};

struct gather_layer {
    double height, shift_x, shift_y;
};

/* It holds the quadrant of positive baselines, as the coefficients of cubic B-splines: that of
 * [row][column] is centred on x = (column - 1) step, y = (row - 1) step. Beyond it lies 0. */
struct gather_table {
    size_t first;      /* of its (side, side) in `values` */
    double factor;     /* multiplies it; where this is 0 there is no table */
    bool odd_x, odd_y; /* it changes sign with that part of the baseline */
};

struct gather {
    struct ray_bundle rows, columns;
    bool upper; /* the elements below the diagonal may be left out */
    int layer_count, kinds, side;
    const struct gather_layer *layers;
    const struct gather_table *tables; /* (layers, kinds, kinds): the row's kind comes first */
    const double *values;
    size_t value_count;
    double step;
};

void gather_on_host(const struct matrix *sum, const struct gather *gather);
