/* Each call copies its matrices in and its result out. Small work stays with LAPACK, and so does
 * any that the GPU refuses, as when its memory is short. The libraries read columns where we store
 * rows, so factors change places, and their lower triangle is our upper one. */
#include "ao/linalg/solver.h"
#include "base/core/common.h"
#include "base/core/log.h"
#include "kernels/cuda/gpu.h"
#include "kernels/cuda/libraries.h"
#include "kernels/engine.h"

#include <pthread.h>
#include <stdlib.h>

/* Below these the trip costs more than the work. */
#define LEAST_SIDE 128
#define LEAST_MULTIPLICATIONS 1e8

#define FIRST_SIDE 1024
#define LOWER CUBLAS_FILL_MODE_LOWER

static struct {
    struct cublas cublas;
    struct cusolver cusolver;
    cublasHandle_t blas;
    cusolverDnHandle_t dense;
    cudaStream_t stream;
    int device;
    pthread_mutex_t lock;
} gpu = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* One call's visit to the GPU. After a failure, its steps do nothing. */
struct job {
    void *blocks[4];
    int block_count;
    bool failed;
    struct error error;
};

#define STEP(job, succeeds) ((job)->failed = (job)->failed || !(succeeds))
#define CUDA(job, call) STEP(job, GPU_CHECK(call, &(job)->error))
#define BLAS(job, name, ...)                                                                       \
    STEP(job, cublas_check(&gpu.cublas, gpu.cublas.name(gpu.blas, __VA_ARGS__), &(job)->error))
#define DENSE(job, name, ...)                                                                      \
    STEP(job, cusolver_check(gpu.cusolver.name(gpu.dense, __VA_ARGS__), &(job)->error))

static bool begin(struct job *job, int rows, int inner, int columns)
{
    if (LESSER(rows, LESSER(inner, columns)) < LEAST_SIDE ||
        (double)rows * inner * columns < LEAST_MULTIPLICATIONS)
        return false;
    pthread_mutex_lock(&gpu.lock);
    *job = (struct job){0};
    CUDA(job, cudaSetDevice(gpu.device));
    return true;
}

/* From the stream's pool, since cudaFree() would wait for the persistent kernel to end. */
static void *allocate(struct job *job, size_t bytes)
{
    void **block = &job->blocks[job->block_count++];
    CUDA(job, cudaMallocAsync(block, bytes, gpu.stream));
    return *block;
}

static void copy(struct job *job, void *to, const void *from, size_t bytes)
{
    CUDA(job, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu.stream));
}

static size_t bytes_of(const struct matrix *matrix)
{
    return (size_t)matrix->rows * matrix->columns * sizeof(double);
}

static void *send(struct job *job, const void *values, size_t bytes)
{
    void *block = allocate(job, bytes);
    copy(job, block, values, bytes);
    return block;
}

static double *send_matrix(struct job *job, const struct matrix *matrix)
{
    return send(job, matrix->values, bytes_of(matrix));
}

static float *send_factor(struct job *job, struct float_factor factor, int rows, int columns)
{
    size_t stored = factor.view == AS_IS ? rows : columns, length = rows + columns - stored;
    return send(job, factor.values, ((stored - 1) * factor.stride + length) * sizeof(float));
}

/* Only after the work has succeeded, since LAPACK may yet need what lies there. */
static void fetch(struct job *job, void *to, const void *from, size_t bytes)
{
    CUDA(job, cudaStreamSynchronize(gpu.stream));
    copy(job, to, from, bytes);
}

static bool end(struct job *job)
{
    for (int i = 0; i < job->block_count; i++)
        if (job->blocks[i])
            cudaFreeAsync(job->blocks[i], gpu.stream);
    CUDA(job, cudaStreamSynchronize(gpu.stream));
    pthread_mutex_unlock(&gpu.lock);
    if (job->failed)
        log_warning("solving on the CPU, since %s", job->error.text);
    return !job->failed;
}

static cublasOperation_t operation(enum matrix_view view)
{
    return view == AS_IS ? CUBLAS_OP_N : CUBLAS_OP_T;
}

static void product(const struct matrix *sum, double keep, double scale, const struct matrix *a,
                    enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view)
{
    struct job job;
    int inner = a_view == AS_IS ? a->columns : a->rows;
    if (begin(&job, sum->rows, inner, sum->columns)) {
        double *left = send_matrix(&job, a), *right = send_matrix(&job, b);
        double *result = keep ? send_matrix(&job, sum) : allocate(&job, bytes_of(sum));
        BLAS(&job, cublasDgemm, operation(b_view), operation(a_view), sum->columns, sum->rows,
             inner, &scale, right, b->columns, left, a->columns, &keep, result, sum->columns);
        fetch(&job, sum->values, result, bytes_of(sum));
        if (end(&job))
            return;
    }
    solver_lapack.product(sum, keep, scale, a, a_view, b, b_view);
}

static void float_product(float *values, struct float_factor a, struct float_factor b, int rows,
                          int inner, int columns)
{
    struct job job;
    if (begin(&job, rows, inner, columns)) {
        size_t bytes = (size_t)rows * columns * sizeof *values;
        float *left = send_factor(&job, a, rows, inner);
        float *right = send_factor(&job, b, inner, columns), *result = allocate(&job, bytes);
        BLAS(&job, cublasSgemm, operation(b.view), operation(a.view), columns, rows, inner,
             &(float){1}, right, b.stride, left, a.stride, &(float){0}, result, columns);
        fetch(&job, values, result, bytes);
        if (end(&job))
            return;
    }
    solver_lapack.float_product(values, a, b, rows, inner, columns);
}

static void gram(const struct matrix *square, const struct matrix *a, enum matrix_view view)
{
    struct job job;
    int size = square->rows, inner = view == AS_IS ? a->columns : a->rows;
    if (begin(&job, size, inner, size)) {
        double *factor = send_matrix(&job, a), *result = allocate(&job, bytes_of(square));
        BLAS(&job, cublasDsyrk, LOWER, operation(view == AS_IS ? TRANSPOSED : AS_IS), size, inner,
             &(double){1}, factor, a->columns, &(double){0}, result, size);
        fetch(&job, square->values, result, bytes_of(square));
        if (end(&job))
            return;
    }
    solver_lapack.gram(square, a, view);
}

static int cholesky(const struct matrix *a)
{
    struct job job;
    int size = a->rows, room = 0, info = 0;
    if (begin(&job, size, size, size)) {
        double *factor = send_matrix(&job, a);
        DENSE(&job, cusolverDnDpotrf_bufferSize, LOWER, size, factor, size, &room);
        double *work = allocate(&job, (room + (size_t)1) * sizeof *work);
        int *outcome = allocate(&job, sizeof *outcome);
        DENSE(&job, cusolverDnDpotrf, LOWER, size, factor, size, work, room, outcome);
        fetch(&job, &info, outcome, sizeof info);
        fetch(&job, a->values, factor, bytes_of(a));
        if (end(&job))
            return info ? GREATER(info - 1, 0) : size;
    }
    return solver_lapack.cholesky(a);
}

static void substitute(const struct matrix *factor, const struct matrix *sides)
{
    struct job job;
    if (begin(&job, factor->rows, factor->rows, sides->columns)) {
        double *triangle = send_matrix(&job, factor), *result = send_matrix(&job, sides);
        for (int pass = 0; pass < 2; pass++)
            BLAS(&job, cublasDtrsm, CUBLAS_SIDE_RIGHT, LOWER, pass ? CUBLAS_OP_N : CUBLAS_OP_T,
                 CUBLAS_DIAG_NON_UNIT, sides->columns, factor->rows, &(double){1}, triangle,
                 factor->rows, result, sides->columns);
        fetch(&job, sides->values, result, bytes_of(sides));
        if (end(&job))
            return;
    }
    solver_lapack.substitute(factor, sides);
}

static bool eigen(const struct matrix *symmetric, double *eigenvalues, struct error *error)
{
    struct job job;
    int size = symmetric->rows, room = 0, info = 0;
    if (begin(&job, size, size, size)) {
        double *vectors = send_matrix(&job, symmetric);
        double *values = allocate(&job, size * sizeof *values);
        DENSE(&job, cusolverDnDsyevd_bufferSize, CUSOLVER_EIG_MODE_VECTOR, LOWER, size, vectors,
              size, values, &room);
        double *work = allocate(&job, room * sizeof *work);
        int *outcome = allocate(&job, sizeof *outcome);
        DENSE(&job, cusolverDnDsyevd, CUSOLVER_EIG_MODE_VECTOR, LOWER, size, vectors, size, values,
              work, room, outcome);
        fetch(&job, &info, outcome, sizeof info);
        STEP(&job, !info || error_runtime(&job.error, "the eigenvalues did not converge"));
        fetch(&job, eigenvalues, values, size * sizeof *values);
        fetch(&job, symmetric->values, vectors, bytes_of(symmetric));
        if (end(&job))
            return true;
    }
    return solver_lapack.eigen(symmetric, eigenvalues, error);
}

static const struct solver solver_cuda = {"cuda",   product,    float_product, gram,
                                          cholesky, substitute, eigen};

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
            gram(&b, &a, left);
        }
    cholesky(&b);
    substitute(&b, &a);
    gram(&b, &a, AS_IS);
    bool done = eigen(&b, a.values, error);
    free(values);
    return done;
}

/* Loading waits for any kernel that is running, so this comes before the first engine. */
bool engine_start_solver(int device, struct error *error)
{
    if (solver_in_use == &solver_cuda)
        return true;
    struct job job = {0};
    gpu.device = device;
    CUDA(&job, cudaSetDevice(device));
    STEP(&job, cublas_load(&gpu.cublas, &job.error) && cusolver_load(&gpu.cusolver, &job.error));
    CUDA(&job, cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking));
    void *workspace = allocate(&job, CUBLAS_WORKSPACE_BYTES);
    STEP(&job, cublas_check(&gpu.cublas, gpu.cublas.cublasCreate(&gpu.blas), &job.error) &&
                   cusolver_check(gpu.cusolver.cusolverDnCreate(&gpu.dense), &job.error));
    BLAS(&job, cublasSetStream, gpu.stream);
    BLAS(&job, cublasSetWorkspace, workspace, CUBLAS_WORKSPACE_BYTES);
    DENSE(&job, cusolverDnSetStream, gpu.stream);
    STEP(&job, run_each_routine(&job.error));
    if (job.failed)
        *error = job.error;
    else
        solver_in_use = &solver_cuda;
    return !job.failed;
}
