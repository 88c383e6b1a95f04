/* Words by which blocks, and the host, signal to each other. Each has a single writer, since
 * read-modify-write is not atomic across PCIe. Before Volta a fence stands in for the acquire. */
#pragma once

#include <stdint.h>

#if __CUDA_ARCH__ >= 700
#define ACQUIRE(scope, type, constraint, fence)                                                    \
    asm volatile("ld.acquire." scope "." type " %0, [%1];"                                         \
                 : "=" constraint(value)                                                           \
                 : "l"(word)                                                                       \
                 : "memory")
#else
#define ACQUIRE(scope, type, constraint, fence) (value = *word, fence())
#endif

__device__ inline uint32_t acquire_from_host(const volatile uint32_t *word)
{
    uint32_t value;
    ACQUIRE("sys", "u32", "r", __threadfence_system);
    return value;
}

__device__ inline uint64_t acquire_from_host(const volatile uint64_t *word)
{
    uint64_t value;
    ACQUIRE("sys", "u64", "l", __threadfence_system);
    return value;
}

__device__ inline uint32_t acquire_from_device(const volatile uint32_t *word)
{
    uint32_t value;
    ACQUIRE("gpu", "u32", "r", __threadfence);
    return value;
}

/* These two also publish what the block wrote before its last barrier. */

__device__ inline void release_to_host(volatile uint32_t *word, uint32_t value)
{
    __threadfence_system();
    *word = value;
}

__device__ inline void release_to_device(volatile uint32_t *word, uint32_t value)
{
    __threadfence();
    *word = value;
}

/* Lets thread 0 wait, and gives the whole block what it found. */
template <typename Wait> __device__ inline uint32_t wait_as_block(Wait wait)
{
    __shared__ uint32_t found;
    __syncthreads(); /* everybody has read the value before */
    if (threadIdx.x == 0)
        found = wait();
    __syncthreads();
    return found;
}
