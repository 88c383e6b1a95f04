/* Words by which blocks, and the host, signal to each other. Each has a single writer, since
 * read-modify-write is not atomic across PCIe. Before Volta a volatile access stands in for a
 * relaxed one, and a fence for the acquire. */
#pragma once

#include "kernels/cuda/product.h"

#if __CUDA_ARCH__ >= 700
#define RELAXED(scope) "relaxed." scope
#define ACQUIRE(scope, type, constraint, fence)                                                    \
    asm volatile("ld.acquire." scope "." type " %0, [%1];"                                         \
                 : "=" constraint(value)                                                           \
                 : "l"(word)                                                                       \
                 : "memory")
#else
#define RELAXED(scope) "volatile"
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

__device__ inline uint32_t result_word(float value)
{
    return min(__float_as_uint(value), PRODUCT_PENDING - 1);
}

/* Each of these words shows its own arrival, and tells of nothing else. */

__device__ inline void store_to_host(polled_words *words, int index, uint32_t value)
{
    asm volatile("st." RELAXED("sys") ".global.u32 [%0], %1;"
                 :
                 : "l"(reinterpret_cast<uint32_t *>(words) + index), "r"(value)
                 : "memory");
}

__device__ inline void store_to_host(polled_words *words, int index, uint4 four)
{
    asm volatile("st." RELAXED("sys") ".global.v4.u32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(reinterpret_cast<uint4 *>(words) + index), "r"(four.x), "r"(four.y),
                   "r"(four.z), "r"(four.w)
                 : "memory");
}

__device__ inline void store_to_device(void *two_words, uint64_t first, uint64_t second)
{
    asm volatile("st." RELAXED("gpu") ".global.v2.u64 [%0], {%1, %2};"
                 :
                 : "l"(two_words), "l"(first), "l"(second)
                 : "memory");
}

__device__ inline void load_from_device(const void *two_words, uint64_t &first, uint64_t &second)
{
    asm volatile("ld." RELAXED("gpu") ".global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(first), "=l"(second)
                 : "l"(two_words)
                 : "memory");
}

/* These two also publish what the block wrote before its last barrier. */

__device__ inline void release_to_host(polled_words *word, uint32_t value)
{
    __threadfence_system();
    store_to_host(word, 0, value);
}

__device__ inline void release_to_device(uint32_t *word, uint32_t value)
{
    __threadfence();
    asm volatile("st." RELAXED("gpu") ".global.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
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
