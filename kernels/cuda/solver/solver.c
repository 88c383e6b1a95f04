/* The solver on a GPU, with cuBLAS and cuSOLVER. Small work on ordinary matrices stays with LAPACK,
 * and so does any that the GPU refuses, as when its memory is short. The libraries read columns
 * where we store rows, so factors change places, and their lower triangle is our upper one. */
#include "base/core/common.h"
#include "kernels/cuda/libraries.h"
#include "kernels/cuda/solver/elements.h"
#include "kernels/cuda/solver/job.h"
#include "kernels/engine.h"

#include <stdlib.h>

/* Below these the trip costs more than the work. */
#define LEAST_SIDE 128
#define LEAST_MULTIPLICATIONS 1e8

#define FIRST_SIDE 1024
#define LOWER CUBLAS_FILL_MODE_LOWER

static struct cublas cublas;
static struct cusolver cusolver;
static cublasHandle_t blas;
static cusolverDnHandle_t dense;

#define BLAS(job, name, ...)                                                                       \
    JOB_STEP(job, cublas_check(&cublas, cublas.name(blas, __VA_ARGS__), &(job)->error))
#define DENSE(job, name, ...)                                                                      \
    JOB_STEP(job, cusolver_check(cusolver.name(dense, __VA_ARGS__), &(job)->error))

static bool begin(struct job *job, bool resident, int rows, int inner, int columns)
{
    bool goes = resident || (LESSER(rows, LESSER(inner, columns)) >= LEAST_SIDE &&
                             (double)rows * inner * columns >= LEAST_MULTIPLICATIONS);
    if (goes)
        job_begin(job);
    return goes;
}

static cublasOperation_t operation(enum matrix_view view)
{
    return view == AS_IS ? CUBLAS_OP_N : CUBLAS_OP_T;
}

static bool multiply(const struct matrix *sum, double keep, double scale, const struct matrix *a,
                     enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view)
{
    struct job job;
    int inner = a_view == AS_IS ? a->columns : a->rows;
    bool resident = job_holds(sum->values) || job_holds(a->values) || job_holds(b->values);
    if (!begin(&job, resident, sum->rows, inner, sum->columns))
        return false;
    double *left = job_matrix(&job, a, JOB_READS);
    double *right = b == a ? left : job_matrix(&job, b, JOB_READS);
    double *result = job_matrix(&job, sum, keep != 0 ? JOB_CHANGES : JOB_WRITES);
    BLAS(&job, cublasDgemm, operation(b_view), operation(a_view), sum->columns, sum->rows, inner,
         &scale, right, b->columns, left, a->columns, &keep, result, sum->columns);
    return job_end(&job);
}

static void product(const struct matrix *sum, double keep, double scale, const struct matrix *a,
                    enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view)
{
    if (!multiply(sum, keep, scale, a, a_view, b, b_view))
        solver_lapack.product(sum, keep, scale, a, a_view, b, b_view);
}

static void gram(const struct matrix *square, const struct matrix *a, enum matrix_view view)
{
    if (!multiply(square, 0, 1, a, view, a, view == AS_IS ? TRANSPOSED : AS_IS))
        solver_lapack.gram(square, a, view);
}

static float *place_factor(struct job *job, struct float_factor factor, int rows, int columns)
{
    size_t stored = factor.view == AS_IS ? rows : columns, length = rows + columns - stored;
    return job_place(job, factor.values, ((stored - 1) * factor.stride + length) * sizeof(float),
                     JOB_READS);
}

static void float_product(float *values, struct float_factor a, struct float_factor b, int rows,
                          int inner, int columns)
{
    struct job job;
    bool resident = job_holds(values) || job_holds(a.values) || job_holds(b.values);
    if (begin(&job, resident, rows, inner, columns)) {
        float *left = place_factor(&job, a, rows, inner),
              *right = place_factor(&job, b, inner, columns);
        float *result = job_place(&job, values, sizeof *values * rows * columns, JOB_WRITES);
        BLAS(&job, cublasSgemm, operation(b.view), operation(a.view), columns, rows, inner,
             &(float){1}, right, b.stride, left, a.stride, &(float){0}, result, columns);
        if (job_end(&job))
            return;
    }
    solver_lapack.float_product(values, a, b, rows, inner, columns);
}

static int cholesky(const struct matrix *a)
{
    struct job job;
    int size = a->rows, room = 0, info = 1;
    if (begin(&job, job_holds(a->values), size, size, size)) {
        double *factor = job_matrix(&job, a, JOB_CHANGES);
        DENSE(&job, cusolverDnDpotrf_bufferSize, LOWER, size, factor, size, &room);
        double *work = job_scratch(&job, room * sizeof *work);
        int *outcome = job_place(&job, &info, sizeof info, JOB_WRITES);
        DENSE(&job, cusolverDnDpotrf, LOWER, size, factor, size, work, room, outcome);
        if (job_end(&job))
            return info ? GREATER(info - 1, 0) : size;
    }
    return solver_lapack.cholesky(a);
}

static void substitute(const struct matrix *factor, const struct matrix *sides)
{
    struct job job;
    bool resident = job_holds(factor->values) || job_holds(sides->values);
    if (begin(&job, resident, factor->rows, factor->rows, sides->columns)) {
        double *triangle = job_matrix(&job, factor, JOB_READS);
        double *result = job_matrix(&job, sides, JOB_CHANGES);
        for (int pass = 0; pass < 2; pass++)
            BLAS(&job, cublasDtrsm, CUBLAS_SIDE_RIGHT, LOWER, pass ? CUBLAS_OP_N : CUBLAS_OP_T,
                 CUBLAS_DIAG_NON_UNIT, sides->columns, factor->rows, &(double){1}, triangle,
                 factor->rows, result, sides->columns);
        if (job_end(&job))
            return;
    }
    solver_lapack.substitute(factor, sides);
}

static bool eigen(const struct matrix *symmetric, double *eigenvalues, struct error *error)
{
    struct job job;
    int size = symmetric->rows, room = 0, info = 0;
    if (begin(&job, job_holds(symmetric->values), size, size, size)) {
        double *vectors = job_matrix(&job, symmetric, JOB_CHANGES);
        double *values = job_place(&job, eigenvalues, size * sizeof *values, JOB_WRITES);
        DENSE(&job, cusolverDnDsyevd_bufferSize, CUSOLVER_EIG_MODE_VECTOR, LOWER, size, vectors,
              size, values, &room);
        double *work = job_scratch(&job, room * sizeof *work);
        int *outcome = job_place(&job, &info, sizeof info, JOB_WRITES);
        DENSE(&job, cusolverDnDsyevd, CUSOLVER_EIG_MODE_VECTOR, LOWER, size, vectors, size, values,
              work, room, outcome);
        if (job_end(&job))
            return job_check(error) &&
                   (info == 0 ||
                    error_runtime(error, "the eigenvalue decomposition failed (cuSOLVER: %d)",
                                  info));
    }
    return solver_lapack.eigen(symmetric, eigenvalues, error);
}

static const struct solver solver_cuda = {
    .name = "cuda",
    .zeros = job_zeros,
    .holds = job_holds,
    .release = job_release,
    .check = job_check,
    .combine = gpu_combine,
    .row_dots = gpu_row_dots,
    .add_gathered = gpu_add_gathered,
    .add_sparse_product = gpu_add_sparse_product,
    .distances = gpu_distances,
    .product = product,
    .float_product = float_product,
    .gram = gram,
    .cholesky = cholesky,
    .substitute = substitute,
    .eigen = eigen,
};

static bool open_libraries(int device, struct error *error)
{
    cudaStream_t stream;
    void *workspace;
    return jobs_start(device, &stream, error) && cublas_load(&cublas, error) &&
           cusolver_load(&cusolver, error) &&
           GPU_CHECK(cudaMalloc(&workspace, CUBLAS_WORKSPACE_BYTES), error) &&
           cublas_check(&cublas, cublas.cublasCreate(&blas), error) &&
           cublas_check(&cublas, cublas.cublasSetStream(blas, stream), error) &&
           cublas_check(&cublas, cublas.cublasSetWorkspace(blas, workspace, CUBLAS_WORKSPACE_BYTES),
                        error) &&
           cusolver_check(cusolver.cusolverDnCreate(&dense), error) &&
           cusolver_check(cusolver.cusolverDnSetStream(dense, stream), error);
}

/* A routine's first call sets up what it needs, and that waits until no kernel is running. */
static bool run_each_routine(struct error *error)
{
    const int side = FIRST_SIDE;
    const size_t count = (size_t)side * side;
    double *values = calloc(2 * count, sizeof *values);
    if (!values)
        return error_no_memory(error);
    const struct matrix a = {side, side, values}, b = {side, side, values + count};
    for (size_t i = 0; i < count; i++)
        values[i] = 1.0 / (1 + abs((int)(i / side) - (int)(i % side)));
    for (enum matrix_view left = AS_IS; left <= TRANSPOSED; left++)
        for (enum matrix_view right = AS_IS; right <= TRANSPOSED; right++) {
            const float *any = (const float *)a.values;
            float_product((float *)b.values, (struct float_factor){any, side, left},
                          (struct float_factor){any, side, right}, side, side, side);
            product(&b, 0, 1, &a, left, &a, right);
        }
    cholesky(&b);
    substitute(&b, &a);
    gram(&b, &a, AS_IS);
    bool done = eigen(&b, a.values, error);
    free(values);
    return done;
}

bool engine_start_solver(int device, struct error *error)
{
    static bool started;
    started = started || (open_libraries(device, error) && run_each_routine(error));
    if (started)
        solver_in_use = &solver_cuda;
    return started;
}
