#include "kernels/cuda/floors.h"

#include "kernels/cuda/ordering.cuh"

__global__ void __launch_bounds__(ECHO_THREADS) echo_kernel(echo_arguments a)
{
    for (uint32_t job = 0;;) {
        job = wait_as_block([&] {
            uint32_t next;
            while ((next = acquire_from_host(&a.doorbells[blockIdx.x].job)) == job)
                ;
            return next;
        });
        if (job == ECHO_STOP)
            return;
        uint32_t bits = 0;
#pragma unroll 4
        for (int i = blockIdx.x * ECHO_THREADS + threadIdx.x; i < a.in_vectors;
             i += gridDim.x * ECHO_THREADS) {
            uint4 vector = __ldcv(static_cast<const uint4 *>(a.in) + i);
            bits |= vector.x | vector.y | vector.z | vector.w;
        }
        __syncthreads_or(bits); /* the loads have ended */
        if (gridDim.x > 1 &&
            !wait_as_block([&] { return atomicInc(a.arrivals, gridDim.x - 1) == gridDim.x - 1; }))
            continue;
        for (int i = threadIdx.x; i < a.out_vectors; i += ECHO_THREADS)
            store_to_host(a.out, i, make_uint4(job, job, job, job));
    }
}

__global__ void sweep_kernel(uint4 *memory, size_t count)
{
    uint32_t bits = 0;
#pragma unroll 4
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        uint4 vector = memory[i];
        bits |= vector.x | vector.y | vector.z | vector.w;
    }
    if (bits) /* never, but the compiler must keep the loads */
        memory->x = bits;
}

cudaError_t echo_launch(const echo_arguments *arguments, int blocks, cudaStream_t stream)
{
    void *pointers[] = {const_cast<echo_arguments *>(arguments)};
    return cudaLaunchCooperativeKernel(echo_kernel, blocks, ECHO_THREADS, pointers, 0, stream);
}

cudaError_t sweep_launch(void *memory, size_t bytes, int multiprocessors, cudaStream_t stream)
{
    sweep_kernel<<<16 * multiprocessors, 512, 0, stream>>>(static_cast<uint4 *>(memory),
                                                           bytes / sizeof(uint4));
    return cudaGetLastError();
}
