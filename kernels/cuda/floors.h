/* Kernels that move bytes and compute nothing, for the floors of engine.h. */
#pragma once

#include "kernels/cuda/persistent.h"

#define ECHO_STOP 0xffffffffU
#define ECHO_THREADS 1024

/* Each block waits on its doorbell's `job` and reads its share of `in`. The last to have done so
 * fills `out`, at least one vector, with the job. */
struct echo_arguments {
    const struct doorbell *doorbells;
    const void *in;
    struct polled_words *out;
    int in_vectors, out_vectors; /* of 16 bytes */
    uint32_t *arrivals;          /* on the GPU, starting at 0 */
};

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t echo_launch(const struct echo_arguments *arguments, int blocks, cudaStream_t stream);

/* Reads all of `memory`, which must be zeros. */
cudaError_t sweep_launch(void *memory, size_t bytes, int multiprocessors, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
