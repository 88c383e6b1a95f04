/* The persistent kernel and its launch. */
#include "kernels/cuda/multiplier.cuh"
#include "kernels/cuda/reader.cuh"

/* Lets the kernel index its arguments where they lie, rather than in a copy on the stack. */
#if __CUDA_ARCH__ >= 700
#define IN_PLACE const __grid_constant__
#else
#define IN_PLACE const
#endif

/* Correlation wants every register, so a system without it has a kernel without it. */
template <bool CORRELATES>
__global__ void __launch_bounds__(PERSISTENT_THREADS, 1)
    persistent_kernel(IN_PLACE persistent_arguments arguments)
{
    extern __shared__ float4 memory[];
    if (static_cast<int>(blockIdx.x) < arguments.readers)
        run_reader<CORRELATES>(arguments, reinterpret_cast<float *>(memory));
    else if (arguments.layout.vectors == QUAD)
        run_multiplier<QUAD>(arguments, memory);
    else
        run_multiplier<QUAD / 2>(arguments, memory);
}

cudaError_t persistent_shared_limit(int device, size_t *bytes)
{
    int limit = 0;
    cudaFuncAttributes kernel = {};
    cudaError_t status =
        cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (status == cudaSuccess)
        status = cudaFuncGetAttributes(&kernel, persistent_kernel<true>);
    *bytes = limit - kernel.sharedSizeBytes;
    return status;
}

/* A cooperative launch either has every block running at once or fails: none waits for ever on a
 * block that has no multiprocessor. */
cudaError_t persistent_launch(const persistent_arguments *arguments, size_t shared_bytes,
                              cudaStream_t stream)
{
    auto kernel = arguments->correlates ? persistent_kernel<true> : persistent_kernel<false>;
    cudaError_t status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                              static_cast<int>(shared_bytes));
    if (status != cudaSuccess)
        return status;
    void *pointers[] = {const_cast<persistent_arguments *>(arguments)};
    return cudaLaunchCooperativeKernel(kernel, arguments->readers + arguments->multipliers,
                                       PERSISTENT_THREADS, pointers, shared_bytes, stream);
}
