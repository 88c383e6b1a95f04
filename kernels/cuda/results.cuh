/* How the blocks of the persistent kernel hand a job's results to the host. */
#pragma once

#include "kernels/cuda/ordering.cuh"
#include "kernels/cuda/persistent.h"

__device__ inline uint32_t result_word(float value)
{
    return min(__float_as_uint(value), PRODUCT_PENDING - 1);
}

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

/* For one block. Slopes are only telemetry, so they wait until the product has had the bus to
 * itself. */
__device__ inline void finish_job(const persistent_arguments &a, uint32_t job)
{
    wait_as_block([&] {
        /* Pairs with the fence in report_done(). */
        while (acquire_from_device(&a.signals->blocks_done) < gridDim.x)
            ;
        return a.signals->blocks_done = 0;
    });
#pragma unroll 4
    for (int box = threadIdx.x; box < a.box_count; box += PERSISTENT_THREADS) {
        float4 pair = __ldcg(reinterpret_cast<float4 *>(a.tagged) + a.streamed_place[box]);
        a.slopes[box] = pair.x;
        a.slopes[a.box_count + box] = pair.z;
    }
    __syncthreads();
    if (threadIdx.x == 0)
        release_to_host(a.finished, job);
}
