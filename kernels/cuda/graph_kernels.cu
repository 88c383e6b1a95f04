#include "kernels/cuda/graph_kernels.h"

#include "kernels/cuda/centroid.cuh"

template <int FORMAT> __global__ void slopes_kernel(slopes_arguments a)
{
    int thread = blockIdx.x * SLOPES_THREADS + threadIdx.x, lane = thread % a.lanes;
    int number = min(thread / a.lanes, a.box_count - 1); /* spare threads repeat the last box */
    box b = a.boxes[number];
    int index = a.indices[number];
    float2 reference = reinterpret_cast<float2 *>(a.sensor.reference)[number];
    float threshold = a.sensor.levels[0], min_flux = a.sensor.levels[1];
    moments sum = share_moments(b.width, b.height, lane, a.lanes, 0, b.height, [&](int x, int y) {
        int pixel = (b.y + y) * a.width + b.x + x;
        return calibrate(load_pixel(a.pixels, FORMAT, pixel), a.sensor.dark[pixel],
                         a.sensor.flat_field[pixel], threshold);
    });
    sum = join_moments(sum, a.lanes);
    bool reports = thread == number * a.lanes;
    if (reports) {
        float2 slopes = slopes_of(sum, reference, min_flux);
        a.slopes[index] = slopes.x;
        a.slopes[a.box_count + index] = slopes.y;
    }
    float flux = block_sum(reports ? sum.flux : 0);
    if (threadIdx.x == 0)
        a.fluxes[blockIdx.x] = flux;
}

cudaError_t slopes_launch(const slopes_arguments *arguments, cudaStream_t stream)
{
    void (*kernels[PIXEL_FORMATS])(slopes_arguments) = {slopes_kernel<1>, slopes_kernel<2>,
                                                        slopes_kernel<3>, slopes_kernel<4>};
    kernels[arguments->format - 1]<<<slopes_block_count(arguments), SLOPES_THREADS, 0, stream>>>(
        *arguments);
    return cudaGetLastError();
}

__global__ void idle_kernel()
{
}

cudaError_t idle_launch(cudaStream_t stream)
{
    idle_kernel<<<1, 1, 0, stream>>>();
    return cudaGetLastError();
}

__global__ void copy_back_kernel(float *pinned, const float *source, unsigned count)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        pinned[i] = source[i];
}

cudaError_t copy_back_launch(void *pinned, const void *source, size_t bytes, cudaStream_t stream)
{
    const unsigned threads = 256, count = bytes / sizeof(float);
    copy_back_kernel<<<(count + threads - 1) / threads, threads, 0, stream>>>(
        static_cast<float *>(pinned), static_cast<const float *>(source), count);
    return cudaGetLastError();
}
