#include "kernels/cuda/neighbour.h"

#define OCCUPY_THREADS 256

/* A longer step of the clock is time that another process had, in which no work would be done. */
#define LONGEST_STEP_NS 40000

__device__ inline uint64_t device_now_ns()
{
    uint64_t now_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
    return now_ns;
}

/* One thread watches the clock, and the others keep their places at the barrier. */
__global__ void __launch_bounds__(OCCUPY_THREADS) occupy_kernel(int64_t busy_ns)
{
    if (threadIdx.x == 0)
        for (uint64_t before_ns = device_now_ns(); busy_ns > 0;) {
            uint64_t now_ns = device_now_ns(), step_ns = now_ns - before_ns;
            busy_ns -= step_ns < LONGEST_STEP_NS ? step_ns : LONGEST_STEP_NS;
            before_ns = now_ns;
        }
    __syncthreads();
}

cudaError_t occupy_count_blocks(int multiprocessors, int *blocks)
{
    int each = 0;
    cudaError_t status =
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, occupy_kernel, OCCUPY_THREADS, 0);
    *blocks = each * multiprocessors;
    return status;
}

cudaError_t occupy_launch(int blocks, int64_t busy_ns, cudaStream_t stream)
{
    occupy_kernel<<<blocks, OCCUPY_THREADS, 0, stream>>>(busy_ns);
    return cudaGetLastError();
}
