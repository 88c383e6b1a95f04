#include "kernels/cuda/blas.h"

#include "base/core/log.h"

#include <cublas_v2.h>
#include <dlfcn.h>
#include <stdlib.h>

#define TEXT(words) #words
#define EXPANDED_TEXT(macro) TEXT(macro)
#define LIBRARY "libcublas.so." EXPANDED_TEXT(CUBLAS_VER_MAJOR)
#define WORKSPACE_BYTES ((size_t)32 << 20) /* what cuBLAS recommends for the largest cards */

struct blas {
    cublasHandle_t handle;
    __typeof__(cublasCreate) *create;
    __typeof__(cublasDestroy) *destroy;
    __typeof__(cublasSetStream) *set_stream;
    __typeof__(cublasSetWorkspace) *set_workspace;
    __typeof__(cublasSgemv) *sgemv;
    __typeof__(cublasGetStatusString) *status_text;
};

static bool load(struct blas *blas, struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library)
        library = dlopen(CUDA_LIBRARY_FOLDER "/" LIBRARY, RTLD_NOW);
#define FIND(member, name) (blas->member = dlsym(library, EXPANDED_TEXT(name)))
    if (library && FIND(create, cublasCreate) && FIND(destroy, cublasDestroy) &&
        FIND(set_stream, cublasSetStream) && FIND(set_workspace, cublasSetWorkspace) &&
        FIND(sgemv, cublasSgemv) && FIND(status_text, cublasGetStatusString))
        return true;
    return error_runtime(error,
                         "the cuda-launch engine needs cuBLAS (%s); install it, or put its "
                         "folder in LD_LIBRARY_PATH",
                         dlerror());
}

static bool check(const struct blas *blas, cublasStatus_t status, struct error *error)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           error_runtime(error, "cuBLAS failed: %s", blas->status_text(status));
}

struct blas *blas_open(struct gpu *gpu, struct error *error)
{
    struct blas *blas = calloc(1, sizeof *blas);
    void *workspace;
    if ((blas || error_no_memory(error)) && load(blas, error) &&
        gpu_allocate(gpu, &workspace, WORKSPACE_BYTES, error) &&
        check(blas, blas->create(&blas->handle), error) &&
        check(blas, blas->set_stream(blas->handle, gpu->work), error) &&
        check(blas, blas->set_workspace(blas->handle, workspace, WORKSPACE_BYTES), error))
        return blas;
    blas_close(blas);
    return NULL;
}

void blas_close(struct blas *blas)
{
    struct error error;
    if (blas && blas->handle && !check(blas, blas->destroy(blas->handle), &error))
        log_warning("%s", error.text);
    free(blas);
}

bool blas_multiply(struct blas *blas, const float *matrix, int rows, int columns,
                   const float *vector, float *product, struct error *error)
{
    const float one = 1, zero = 0;
    return check(blas,
                 blas->sgemv(blas->handle, CUBLAS_OP_T, columns, rows, &one, matrix, columns,
                             vector, 1, &zero, product, 1),
                 error);
}
