/* How the blocks of the persistent kernel hand a job's results to the host. */
#pragma once

#include "kernels/cuda/ordering.cuh"
#include "kernels/cuda/persistent.h"

/* The fence keeps a late result from landing after the host has cleared its buffer for the next
 * job. The host does not wait for it to use the results. */
__device__ inline void report_done(const persistent_arguments &a)
{
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence_system();
        atomicAdd(&a.signals->blocks_done, 1);
    }
}

__device__ inline void return_slopes(const persistent_arguments &a)
{
#pragma unroll 8
    for (int i = threadIdx.x; i < 2 * a.box_count; i += PERSISTENT_THREADS)
        a.slopes[i] = __ldcg(&a.tagged[a.streamed_place[i]].value);
}

/* For one block. The slopes go once every block is done, so the product has had the bus to itself.
 */
__device__ inline void finish_job(const persistent_arguments &a, uint32_t job)
{
    wait_as_block([&] {
        /* Pairs with the fence in report_done(). */
        while (acquire_from_device(&a.signals->blocks_done) < gridDim.x)
            ;
        return a.signals->blocks_done = 0;
    });
    if (!(job & JOB_SIDE))
        return_slopes(a);
    __syncthreads();
    if (threadIdx.x == 0)
        release_to_host(a.finished, job);
}
