#include "kernels/cuda/solver/elements.h"

#include "base/core/common.h"
#include "kernels/cuda/solver/job.h"
#include "kernels/cuda/solver/kernels.h"

#define SEND(job, list, count) job_place(job, list, (count) * sizeof *(list), JOB_READS)

static bool begin(struct job *job, const void *a, const void *b)
{
    bool resident = job_holds(a) || job_holds(b);
    if (resident)
        job_begin(job);
    return resident;
}

/* Values between those of a block travel with it. */
static void place_block(struct job *job, struct block *block, size_t rows, size_t columns,
                        enum job_use use)
{
    size_t span = (rows - 1) * block->down + (columns - 1) * block->right + 1;
    block->values =
        job_place(job, block->values, span * (block->single ? sizeof(float) : sizeof(double)),
                  span == rows * columns ? use : use | JOB_READS);
}

void gpu_combine(const struct combination *combination)
{
    struct job job;
    struct combination c = *combination;
    if (!begin(&job, c.to.values, c.from.values)) {
        solver_lapack.combine(combination);
        return;
    }
    int rows_read = c.order ? 0 : c.rows;
    for (int i = 0; c.order && i < c.rows; i++)
        rows_read = GREATER(rows_read, c.order[i] + 1);
    place_block(&job, &c.from, rows_read, c.columns, JOB_READS);
    place_block(&job, &c.to, c.rows, c.columns, c.keep != 0 ? JOB_CHANGES : JOB_WRITES);
    c.row_factors = SEND(&job, c.row_factors, c.rows);
    c.column_factors = SEND(&job, c.column_factors, c.columns);
    c.order = SEND(&job, c.order, c.rows);
    JOB_CUDA(&job, combine_launch(&c, job.stream));
    job_end(&job);
}

void gpu_row_dots(double *dots, const struct matrix *a, const struct matrix *b)
{
    struct job job;
    if (!begin(&job, a->values, b->values)) {
        solver_lapack.row_dots(dots, a, b);
        return;
    }
    double *left = job_matrix(&job, a, JOB_READS), *right = job_matrix(&job, b, JOB_READS);
    double *result = job_place(&job, dots, a->rows * sizeof *dots, JOB_WRITES);
    JOB_CUDA(&job, row_dots_launch(result, left, right, a->rows, a->columns, job.stream));
    job_end(&job);
}

static void send_bundle(struct job *job, struct ray_bundle *bundle)
{
    bundle->rays = SEND(job, bundle->rays, bundle->starts[bundle->count]);
    bundle->starts = SEND(job, bundle->starts, bundle->count + 1);
}

void gpu_add_gathered(const struct matrix *sum, const struct gather *gather)
{
    struct job job;
    struct gather g = *gather;
    if (!begin(&job, sum->values, NULL)) {
        solver_lapack.add_gathered(sum, gather);
        return;
    }
    double *result = job_matrix(&job, sum, JOB_CHANGES);
    send_bundle(&job, &g.rows);
    send_bundle(&job, &g.columns);
    g.layers = SEND(&job, g.layers, g.layer_count);
    g.tables = SEND(&job, g.tables, (size_t)g.layer_count * g.kinds * g.kinds);
    g.values = SEND(&job, g.values, g.value_count);
    JOB_CUDA(&job, gather_launch(result, &g, job.stream));
    job_end(&job);
}

void gpu_add_sparse_product(const struct matrix *sum, const struct matrix *dense,
                            const struct sparse_columns *sparse)
{
    struct job job;
    struct sparse_columns s = *sparse;
    if (!begin(&job, sum->values, dense->values)) {
        solver_lapack.add_sparse_product(sum, dense, sparse);
        return;
    }
    double *result = job_matrix(&job, sum, JOB_CHANGES), *left = job_matrix(&job, dense, JOB_READS);
    s.indices = SEND(&job, s.indices, s.starts[s.columns]);
    s.values = SEND(&job, s.values, s.starts[s.columns]);
    s.starts = SEND(&job, s.starts, s.columns + 1);
    JOB_CUDA(&job, sparse_product_launch(result, left, sum->rows, &s, job.stream));
    job_end(&job);
}

void gpu_distances(const struct matrix *square, const double *points, double exponent)
{
    struct job job;
    if (!begin(&job, square->values, NULL)) {
        solver_lapack.distances(square, points, exponent);
        return;
    }
    double *result = job_matrix(&job, square, JOB_WRITES);
    points = SEND(&job, points, 2 * (size_t)square->rows);
    JOB_CUDA(&job, distances_launch(result, points, square->rows, exponent, job.stream));
    job_end(&job);
}
