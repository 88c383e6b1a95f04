/* Operations that go element by element, as both solvers do them. CUDA compiles this file too. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __CUDACC__
#define ON_EITHER_SIDE __host__ __device__
#else
#define ON_EITHER_SIDE
#endif

struct block {
    void *values;
    size_t down, right; /* values from one row to the next, and from one column */
    bool single;        /* they are floats, not doubles */
};

/* It copies, converts, transposes, scales, adds and picks rows:
 *     to[i][j] = keep to[i][j] + scale row_factors[i] column_factors[j] from[order[i]][j]
 * Rows are done in any order, so `to` and `from` are the same values, or lie apart. */
struct combination {
    int rows, columns;
    struct block to, from;
    double keep, scale;
    const double *row_factors, *column_factors; /* or NULL for ones */
    const int *order;                           /* or NULL for 0, 1, 2... */
};

ON_EITHER_SIDE static inline double block_read(struct block block, size_t row, size_t column)
{
    size_t at = row * block.down + column * block.right;
    return block.single ? ((const float *)block.values)[at] : ((const double *)block.values)[at];
}

ON_EITHER_SIDE static inline void combine_element(const struct combination *c, int row, int column)
{
    double value = c->scale * (c->row_factors ? c->row_factors[row] : 1) *
                   (c->column_factors ? c->column_factors[column] : 1) *
                   block_read(c->from, c->order ? c->order[row] : row, column);
    if (c->keep != 0)
        value += c->keep * block_read(c->to, row, column);
    size_t at = row * c->to.down + column * c->to.right;
    if (c->to.single)
        ((float *)c->to.values)[at] = (float)value;
    else
        ((double *)c->to.values)[at] = value;
}

/* Column j has values[k] in row indices[k], for k from starts[j] to starts[j + 1]. Values for one
 * place add up. */
struct sparse_columns {
    int rows, columns;
    size_t *starts;
    int *indices;
    float *values;
};

ON_EITHER_SIDE static inline double sparse_dot(const double *row,
                                               const struct sparse_columns *sparse, int column)
{
    double total = 0;
    for (size_t k = sparse->starts[column]; k < sparse->starts[column + 1]; k++)
        total += sparse->values[k] * row[sparse->indices[k]];
    return total;
}

/* Of two points, each an x and a y; 0 if either is not known. */
ON_EITHER_SIDE static inline double distance_power(const double *a, const double *b,
                                                   double exponent)
{
    double square = (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]);
    return square > 0 ? pow(square, exponent / 2) : 0;
}
