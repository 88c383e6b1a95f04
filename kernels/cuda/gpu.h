/* One GPU as an engine uses it: checked calls, memory that is released together, and uploads that
 * need no multiprocessor, so that they get past a persistent kernel. */
#pragma once

#include "base/core/error.h"

#include <cuda_runtime_api.h>
#include <stdint.h>

#define GPU_STAGING_BYTES ((size_t)4 << 20)

/* Yields false and fills `error` if the call fails. */
#define GPU_CHECK(call, error) gpu_check(call, #call, error)
bool gpu_check(cudaError_t status, const char *call, struct error *error);

struct engine_spec;

struct gpu {
    int device;
    cudaStream_t work, upload;
    size_t device_bytes;
    struct {
        void *memory;
        bool on_host;
    } blocks[40];
    int block_count;
};

bool gpu_open(struct gpu *gpu, int device, struct error *error);

/* Also takes a zeroed one. No kernel may be running. */
void gpu_close(struct gpu *gpu);

/* Zeroed memory on the GPU, or pinned on the host with the same address on the GPU. `pointer` is
 * the address of any pointer. Only before a persistent kernel starts. */
bool gpu_allocate(struct gpu *gpu, void *pointer, size_t bytes, struct error *error);
bool gpu_allocate_pinned(struct gpu *gpu, void *pointer, size_t bytes, struct error *error);

/* Memory on the GPU that comes and goes, on any ordinary thread, even beside a persistent kernel.
 * It is not zeroed, and gpu_close() does not free it. */
bool gpu_allocate_live(struct gpu *gpu, void *pointer, size_t bytes, struct error *error);
void gpu_free_live(struct gpu *gpu, void *memory, size_t bytes);

/* Allocates and fills memory on the GPU, as gpu_allocate() does. */
bool gpu_duplicate(struct gpu *gpu, void *pointer, const void *source, size_t bytes,
                   struct error *error);

/* From pinned memory, on any ordinary thread. Returns once the bytes are there. */
bool gpu_upload(struct gpu *gpu, void *target, const void *pinned, size_t bytes,
                struct error *error);

/* The same from any memory, through GPU_STAGING_BYTES of pinned `staging`. NULL sends zeros. */
bool gpu_upload_staged(struct gpu *gpu, void *target, const void *source, size_t bytes,
                       void *staging, struct error *error);

/* Waits for the work stream; cudaErrorNotReady if it is still busy after the timeout. Calls the
 * `meanwhile` of the spec, unless that is NULL. */
cudaError_t gpu_await(struct gpu *gpu, int64_t timeout_ns, const struct engine_spec *spec);

/* A static text for a failure with this status. If there is none, the work stream is asked. */
const char *gpu_failure_text(struct gpu *gpu, cudaError_t status);
