#include "kernels/cuda/blas.h"

#include "base/core/log.h"
#include "kernels/cuda/libraries.h"

#include <stdlib.h>

struct blas {
    struct cublas calls;
    cublasHandle_t handle;
};

#define CALL(blas, name, ...) cublas_check(&(blas)->calls, (blas)->calls.name(__VA_ARGS__), error)

struct blas *blas_open(struct gpu *gpu, struct error *error)
{
    struct blas *blas = calloc(1, sizeof *blas);
    void *workspace;
    if ((blas || error_no_memory(error)) && cublas_load(&blas->calls, error) &&
        gpu_allocate(gpu, &workspace, CUBLAS_WORKSPACE_BYTES, error) &&
        CALL(blas, cublasCreate, &blas->handle) &&
        CALL(blas, cublasSetStream, blas->handle, gpu->work) &&
        CALL(blas, cublasSetWorkspace, blas->handle, workspace, CUBLAS_WORKSPACE_BYTES))
        return blas;
    blas_close(blas);
    return NULL;
}

void blas_close(struct blas *blas)
{
    struct error *error = &(struct error){0};
    if (blas && blas->handle && !CALL(blas, cublasDestroy, blas->handle))
        log_warning("%s", error->text);
    free(blas);
}

bool blas_multiply(struct blas *blas, const float *matrix, int rows, int columns,
                   const float *vector, float *product, struct error *error)
{
    const float one = 1, zero = 0;
    return CALL(blas, cublasSgemv, blas->handle, CUBLAS_OP_T, columns, rows, &one, matrix, columns,
                vector, 1, &zero, product, 1);
}
