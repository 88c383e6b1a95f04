/* Marks arithmetic that is compiled for the CPU and for the GPU. */
#pragma once

#ifdef __CUDACC__
#define CPU_AND_GPU __host__ __device__ inline
#else
#define CPU_AND_GPU static inline __attribute__((always_inline))
#endif
