/* The solver's own kernels, for what the libraries lack. Every pointer is of the GPU. */
#pragma once

#include "ao/linalg/elements.h"
#include "ao/linalg/gather.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t combine_launch(const struct combination *combination, cudaStream_t stream);
cudaError_t row_dots_launch(double *dots, const double *a, const double *b, int rows, int columns,
                            cudaStream_t stream);
cudaError_t gather_launch(double *sum, const struct gather *gather, cudaStream_t stream);
cudaError_t sparse_product_launch(double *sum, const double *dense, int rows,
                                  const struct sparse_columns *sparse, cudaStream_t stream);
cudaError_t distances_launch(double *square, const double *points, int count, double exponent,
                             cudaStream_t stream);

#ifdef __cplusplus
}
#endif
