/* Another user of the GPU, such as a desktop. */
#include "kernels/cuda/neighbour.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "kernels/cuda/gpu.h"
#include "kernels/engine.h"

#define TIMEOUT_NS (10 * NS_PER_S)

static bool time_kernel(struct gpu *gpu, int blocks, int64_t busy_ns, double *took_us,
                        struct error *error)
{
    int64_t start_ns = clock_now_ns();
    if (!GPU_CHECK(occupy_launch(blocks, busy_ns, gpu->work), error))
        return false;
    cudaError_t status = gpu_await(gpu, TIMEOUT_NS, NULL);
    *took_us = (double)(clock_now_ns() - start_ns) / NS_PER_US;
    if (status == cudaErrorNotReady)
        return error_runtime(error, "its kernel got no turn on the GPU in %d s",
                             (int)(TIMEOUT_NS / NS_PER_S));
    return gpu_check(status, "its kernel", error);
}

bool engine_run_neighbour(int device, int64_t busy_ns, engine_neighbour_turn *turn, void *argument,
                          struct error *error)
{
    struct gpu gpu;
    int count, blocks;
    device = GREATER(device, 0);
    bool well =
        gpu_open(&gpu, device, error) &&
        GPU_CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device), error) &&
        GPU_CHECK(occupy_count_blocks(count, &blocks), error);
    for (double took_us; well;) {
        well = time_kernel(&gpu, blocks, busy_ns, &took_us, error);
        if (well && !turn(argument, took_us))
            break;
    }
    if (well) /* otherwise a kernel may still be there */
        gpu_close(&gpu);
    return well;
}
