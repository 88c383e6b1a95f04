/* cuBLAS, loaded on demand: it is hundreds of megabytes, and only one engine needs it. */
#pragma once

#include "kernels/cuda/gpu.h"

struct blas;

/* Works on the GPU's work stream, and allocates nothing later, so that it can be captured. */
struct blas *blas_open(struct gpu *gpu, struct error *error);
void blas_close(struct blas *blas); /* takes NULL */

/* product = matrix . vector, for a matrix in C order. */
bool blas_multiply(struct blas *blas, const float *matrix, int rows, int columns,
                   const float *vector, float *product, struct error *error);
