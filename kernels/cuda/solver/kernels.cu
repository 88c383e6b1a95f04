#include "kernels/cuda/solver/kernels.h"

/* A block takes a tile, so that a matrix that is read by columns still uses whole sectors. */
#define TILE_COLUMNS 32
#define TILE_ROWS 8

template <typename WORK> __global__ void each_element(int rows, int columns, WORK work)
{
    int row = blockIdx.y * TILE_ROWS + threadIdx.y,
        column = blockIdx.x * TILE_COLUMNS + threadIdx.x;
    if (row < rows && column < columns)
        work(row, column);
}

template <typename WORK>
static cudaError_t launch(int rows, int columns, WORK work, cudaStream_t stream)
{
    dim3 tiles((columns + TILE_COLUMNS - 1) / TILE_COLUMNS, (rows + TILE_ROWS - 1) / TILE_ROWS);
    each_element<<<tiles, dim3(TILE_COLUMNS, TILE_ROWS), 0, stream>>>(rows, columns, work);
    return cudaGetLastError();
}

cudaError_t combine_launch(const combination *c, cudaStream_t stream)
{
    combination copy = *c;
    return launch(
        c->rows, c->columns,
        [=] __device__(int row, int column) { combine_element(&copy, row, column); }, stream);
}

/* A warp to a row. */
cudaError_t row_dots_launch(double *dots, const double *a, const double *b, int rows, int columns,
                            cudaStream_t stream)
{
    return launch(
        rows, TILE_COLUMNS,
        [=] __device__(size_t row, int lane) {
            double sum = 0;
            for (int column = lane; column < columns; column += TILE_COLUMNS)
                sum += a[row * columns + column] * b[row * columns + column];
            for (int step = TILE_COLUMNS / 2; step > 0; step /= 2)
                sum += __shfl_down_sync(~0U, sum, step);
            if (lane == 0)
                dots[row] = sum;
        },
        stream);
}

cudaError_t sparse_product_launch(double *sum, const double *dense, int rows,
                                  const sparse_columns *sparse, cudaStream_t stream)
{
    sparse_columns copy = *sparse;
    return launch(
        rows, copy.columns,
        [=] __device__(size_t row, int column) {
            sum[row * copy.columns + column] += sparse_dot(dense + row * copy.rows, &copy, column);
        },
        stream);
}

cudaError_t distances_launch(double *square, const double *points, int count, double exponent,
                             cudaStream_t stream)
{
    return launch(
        count, count,
        [=] __device__(size_t row, size_t column) {
            square[row * count + column] =
                distance_power(points + 2 * row, points + 2 * column, exponent);
        },
        stream);
}

/* The cubic B-spline through four coefficients, `t` of the way from the second to the third. */
__device__ inline double spline(const double *values, double t)
{
    double u = 1 - t;
    return (u * u * u * values[0] + (4 + t * t * (3 * t - 6)) * values[1] +
            (4 + u * u * (3 * u - 6)) * values[2] + t * t * t * values[3]) *
           (1.0 / 6);
}

/* x and y are in steps. */
__device__ inline double look_up(const gather &g, const gather_table &table, double x, double y)
{
    double across = fabs(x), down = fabs(y), lines[4];
    if (table.factor == 0 || !(across < g.side - 3 && down < g.side - 3))
        return 0;
    int column = static_cast<int>(across), row = static_cast<int>(down);
#pragma unroll
    for (int i = 0; i < 4; i++)
        lines[i] = spline(g.values + table.first + (row + i) * g.side + column, across - column);
    bool negated = (table.odd_x && x < 0) != (table.odd_y && y < 0);
    return (negated ? -table.factor : table.factor) * spline(lines, down - row);
}

__device__ inline double sum_layers(const gather &g, const ray &a, const ray &b, double steps)
{
    double sum = 0;
    for (int i = 0; i < g.layer_count; i++) {
        gather_layer layer = g.layers[i];
        sum += look_up(g, g.tables[(i * g.kinds + a.kind) * g.kinds + b.kind],
                       (a.x - b.x + layer.height * (a.dx - b.dx) + layer.shift_x) * steps,
                       (a.y - b.y + layer.height * (a.dy - b.dy) + layer.shift_y) * steps);
    }
    return a.weight * b.weight * sum;
}

cudaError_t gather_launch(double *sum, const gather *description, cudaStream_t stream)
{
    gather g = *description;
    double steps = 1 / g.step;
    return launch(
        g.rows.count, g.columns.count,
        [=] __device__(int row, int column) {
            if (g.upper && column < row)
                return;
            double total = 0;
            for (int a = g.rows.starts[row]; a < g.rows.starts[row + 1]; a++)
                for (int b = g.columns.starts[column]; b < g.columns.starts[column + 1]; b++)
                    total += sum_layers(g, ray(g.rows.rays[a]), ray(g.columns.rays[b]), steps);
            sum[static_cast<size_t>(row) * g.columns.count + column] += total;
        },
        stream);
}
