/* NVIDIA's libraries, loaded on demand: they are hundreds of megabytes, and most runs need none. */
#pragma once

#include "base/core/error.h"

#include <cublas_v2.h>
#include <cusolverDn.h>

// clang-format off
#define CUBLAS_FUNCTIONS(F) \
    F(cublasCreate) F(cublasDestroy) F(cublasSetStream) F(cublasSetWorkspace) \
    F(cublasGetStatusString) F(cublasSgemv) F(cublasSgemm) F(cublasDgemm) F(cublasDtrsm)
#define CUSOLVER_FUNCTIONS(F) \
    F(cusolverDnCreate) F(cusolverDnSetStream) F(cusolverDnDpotrf_bufferSize) F(cusolverDnDpotrf) \
    F(cusolverDnDsyevd_bufferSize) F(cusolverDnDsyevd)
// clang-format on

#define FUNCTION_MEMBER(name) __typeof__(name) *(name);

struct cublas {
    CUBLAS_FUNCTIONS(FUNCTION_MEMBER)
};

struct cusolver {
    CUSOLVER_FUNCTIONS(FUNCTION_MEMBER)
};

/* What cuBLAS recommends for the largest cards. With it, a call allocates nothing. */
#define CUBLAS_WORKSPACE_BYTES ((size_t)32 << 20)

bool cublas_load(struct cublas *cublas, struct error *error);
bool cusolver_load(struct cusolver *cusolver, struct error *error);

bool cublas_check(const struct cublas *cublas, cublasStatus_t status, struct error *error);
bool cusolver_check(cusolverStatus_t status, struct error *error);
