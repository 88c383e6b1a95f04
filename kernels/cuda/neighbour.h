/* A kernel that only occupies the GPU, for engine_run_neighbour(). */
#pragma once

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As many blocks as the current device holds at once. */
cudaError_t occupy_count_blocks(int multiprocessors, int *blocks);

cudaError_t occupy_launch(int blocks, int64_t busy_ns, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
