#include "kernels/cuda/libraries.h"

#include <dlfcn.h>

#define TEXT(words) #words
#define EXPANDED_TEXT(macro) TEXT(macro)
#define CUBLAS "libcublas.so." EXPANDED_TEXT(CUBLAS_VER_MAJOR)
#define CUSOLVER "libcusolver.so." EXPANDED_TEXT(CUSOLVER_VER_MAJOR)

#define FIND(name) &&(functions->name = dlsym(library, EXPANDED_TEXT(name)))

static void *open_library(const char *name, const char *in_toolkit)
{
    void *library = dlopen(name, RTLD_NOW);
    return library ? library : dlopen(in_toolkit, RTLD_NOW);
}

static bool lacks(const char *name, struct error *error)
{
    return error_runtime(error,
                         "%s is needed (%s); install it, or put its folder in LD_LIBRARY_PATH",
                         name, dlerror());
}

bool cublas_load(struct cublas *functions, struct error *error)
{
    void *library = open_library(CUBLAS, CUDA_LIBRARY_FOLDER "/" CUBLAS);
    return (library CUBLAS_FUNCTIONS(FIND)) || lacks("cuBLAS", error);
}

bool cusolver_load(struct cusolver *functions, struct error *error)
{
    void *library = open_library(CUSOLVER, CUDA_LIBRARY_FOLDER "/" CUSOLVER);
    return (library CUSOLVER_FUNCTIONS(FIND)) || lacks("cuSOLVER", error);
}

bool cublas_check(const struct cublas *cublas, cublasStatus_t status, struct error *error)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           error_runtime(error, "cuBLAS failed: %s", cublas->cublasGetStatusString(status));
}

bool cusolver_check(cusolverStatus_t status, struct error *error)
{
    return status == CUSOLVER_STATUS_SUCCESS ||
           error_runtime(error, "cuSOLVER failed with status %d", status);
}
