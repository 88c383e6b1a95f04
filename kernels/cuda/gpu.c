#include "kernels/cuda/gpu.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "base/os/clock.h"
#include "kernels/backend.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* An upload shares the bus with the frames. A frame that meets a burst this short waits about a
 * microsecond for it. */
#define BURST_BYTES ((size_t)64 << 10)

/* CUDA clamps it to the highest. A frame then goes ahead of the solver's waiting blocks. */
#define FIRST_PRIORITY (-100)

bool gpu_check(cudaError_t status, const char *call, struct error *error)
{
    return status == cudaSuccess || error_runtime(error, "%.*s failed: %s", (int)strcspn(call, "("),
                                                  call, cudaGetErrorString(status));
}

static bool describe_gpu(struct gpu_info *gpu, int device, struct error *error)
{
    struct cudaDeviceProp properties;
    int watchdog;
    if (!GPU_CHECK(cudaGetDeviceProperties(&properties, device), error) ||
        !GPU_CHECK(cudaDeviceGetAttribute(&watchdog, cudaDevAttrKernelExecTimeout, device),
                   error) ||
        !GPU_CHECK(cudaDeviceGetPCIBusId(gpu->pci_address, sizeof gpu->pci_address, device), error))
        return false;
    snprintf(gpu->name, sizeof gpu->name, "%.*s", (int)sizeof gpu->name - 1, properties.name);
    for (char *letter = gpu->pci_address; *letter; letter++)
        *letter = (char)tolower(*letter);
    gpu->has_display = watchdog;
    return true;
}

int engine_list_gpus(struct gpu_info *gpus, int room, struct error *why_none)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary)
        error_runtime(why_none, "there is no NVIDIA driver, or it is too old for CUDA %d.%d",
                      CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    else if (status != cudaSuccess && status != cudaErrorNoDevice)
        error_runtime(why_none, "CUDA does not start: %s", cudaGetErrorString(status));
    else if (status == cudaErrorNoDevice || count == 0)
        error_runtime(why_none, "CUDA finds no GPU");
    count = status == cudaSuccess ? LESSER(count, room) : 0;
    for (int device = 0; device < count; device++)
        if (!describe_gpu(&gpus[device], device, why_none))
            return 0;
    return count;
}

bool gpu_open(struct gpu *gpu, int device, struct error *error)
{
    *gpu = (struct gpu){.device = device};
    return GPU_CHECK(cudaSetDevice(device), error) &&
           GPU_CHECK(
               cudaStreamCreateWithPriority(&gpu->work, cudaStreamNonBlocking, FIRST_PRIORITY),
               error) &&
           GPU_CHECK(cudaStreamCreateWithFlags(&gpu->upload, cudaStreamNonBlocking), error);
}

void gpu_close(struct gpu *gpu)
{
    if (!gpu->work)
        return;
    struct error error;
    bool closed = GPU_CHECK(cudaSetDevice(gpu->device), &error);
    for (int i = 0; closed && i < gpu->block_count; i++)
        closed = gpu->blocks[i].on_host ? GPU_CHECK(cudaFreeHost(gpu->blocks[i].memory), &error)
                                        : GPU_CHECK(cudaFree(gpu->blocks[i].memory), &error);
    closed = closed && GPU_CHECK(cudaStreamDestroy(gpu->work), &error) &&
             (!gpu->upload || GPU_CHECK(cudaStreamDestroy(gpu->upload), &error));
    if (!closed)
        log_warning("while releasing the GPU, %s", error.text);
}

static bool refuse(size_t bytes, const char *kind, struct error *error)
{
    cudaGetLastError(); /* or this thread's next launch would report it */
    return error_prefix(error, "cannot get %zu MB of %s memory: ", DIVIDE_UP(bytes, 1000000), kind);
}

static void *allocate(struct gpu *gpu, void *pointer, size_t bytes, bool on_host,
                      struct error *error)
{
    void *memory = NULL;
    bool allocated = gpu->block_count == COUNT_OF(gpu->blocks) ? error_no_memory(error)
                     : on_host
                         ? GPU_CHECK(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), error)
                         : GPU_CHECK(cudaMalloc(&memory, bytes), error);
    if (!allocated) {
        refuse(bytes, on_host ? "pinned" : "GPU", error);
        return NULL;
    }
    gpu->blocks[gpu->block_count].memory = memory;
    gpu->blocks[gpu->block_count++].on_host = on_host;
    gpu->device_bytes += on_host ? 0 : bytes;
    memcpy(pointer, &memory, sizeof memory);
    return memory;
}

bool gpu_allocate(struct gpu *gpu, void *pointer, size_t bytes, struct error *error)
{
    bytes = GREATER(bytes, 1);
    void *memory = allocate(gpu, pointer, bytes, false, error);
    return memory && GPU_CHECK(cudaMemsetAsync(memory, 0, bytes, gpu->upload), error) &&
           GPU_CHECK(cudaStreamSynchronize(gpu->upload), error);
}

bool gpu_allocate_pinned(struct gpu *gpu, void *pointer, size_t bytes, struct error *error)
{
    bytes = ROUND_UP(GREATER(bytes, 1), 4096); /* so that no two share a cache line */
    void *memory = allocate(gpu, pointer, bytes, true, error);
    return memory && memset(memory, 0, bytes);
}

/* In the upload stream's order, since cudaFree() would wait for the kernel to end. */
bool gpu_allocate_live(struct gpu *gpu, void *pointer, size_t bytes, struct error *error)
{
    void *memory = NULL;
    if (!GPU_CHECK(cudaSetDevice(gpu->device), error) ||
        !GPU_CHECK(cudaMallocAsync(&memory, GREATER(bytes, 1), gpu->upload), error))
        return refuse(bytes, "GPU", error);
    gpu->device_bytes += bytes;
    memcpy(pointer, &memory, sizeof memory);
    return true;
}

/* CUDA's pool gives the memory back when the stream is waited for. */
void gpu_free_live(struct gpu *gpu, void *memory, size_t bytes)
{
    struct error error;
    gpu->device_bytes -= bytes;
    if (!GPU_CHECK(cudaSetDevice(gpu->device), &error) ||
        !GPU_CHECK(cudaFreeAsync(memory, gpu->upload), &error) ||
        !GPU_CHECK(cudaStreamSynchronize(gpu->upload), &error))
        log_warning("while releasing the GPU's memory, %s", error.text);
}

bool gpu_duplicate(struct gpu *gpu, void *pointer, const void *source, size_t bytes,
                   struct error *error)
{
    void *memory = allocate(gpu, pointer, GREATER(bytes, 1), false, error);
    return memory && gpu_upload(gpu, memory, source, bytes, error);
}

bool gpu_upload(struct gpu *gpu, void *target, const void *pinned, size_t bytes,
                struct error *error)
{
    bool going = GPU_CHECK(cudaSetDevice(gpu->device), error);
    for (size_t done = 0; going && done < bytes; done += BURST_BYTES)
        going = GPU_CHECK(cudaMemcpyAsync((char *)target + done, (const char *)pinned + done,
                                          LESSER(bytes - done, BURST_BYTES), cudaMemcpyHostToDevice,
                                          gpu->upload),
                          error) &&
                GPU_CHECK(cudaStreamSynchronize(gpu->upload), error);
    return going;
}

bool gpu_upload_staged(struct gpu *gpu, void *target, const void *source, size_t bytes,
                       void *staging, struct error *error)
{
    for (size_t done = 0; done < bytes; done += GPU_STAGING_BYTES) {
        size_t piece = LESSER(bytes - done, GPU_STAGING_BYTES);
        if (source)
            memcpy(staging, (const char *)source + done, piece);
        else
            memset(staging, 0, piece);
        if (!gpu_upload(gpu, (char *)target + done, staging, piece, error))
            return false;
    }
    return true;
}

cudaError_t gpu_await(struct gpu *gpu, int64_t timeout_ns, const struct engine_spec *spec)
{
    int64_t start_ns = clock_now_ns();
    for (;;) {
        bool late = clock_now_ns() - start_ns > timeout_ns;
        cudaError_t status = cudaStreamQuery(gpu->work);
        if (status != cudaErrorNotReady || late)
            return status;
        if (spec)
            engine_meanwhile(spec);
    }
}

const char *gpu_failure_text(struct gpu *gpu, cudaError_t status)
{
    if (status == cudaSuccess)
        status = cudaStreamQuery(gpu->work);
    if (status == cudaErrorNotReady || status == cudaSuccess)
        return "the GPU did not answer within compute.timeout_ms";
    return cudaGetErrorString(status);
}
