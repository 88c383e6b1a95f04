#include "kernels/cuda/graph_kernels.h"

#include "kernels/cuda/ordering.cuh"
#include "kernels/cuda/pyramid.cuh"
#include "kernels/cuda/side.cuh"
#include "kernels/cuda/spot.cuh"

constexpr int LARGEST_BLOCK = 1024;

__device__ inline void store_slopes(const slopes_arguments &a, const graph_box &box, float2 slopes)
{
    a.slopes[box.slopes[0]] = slopes.x;
    a.slopes[box.slopes[1]] = slopes.y;
}

/* The frame as it lies, calibrated at each reading. */
template <typename Type> struct frame_planes {
    static constexpr int STEP = 1;
    const Type *pixels;
    const float *dark, *flat_field, *images;
    float threshold;
    int pitch;

    __device__ float light(int at) const
    {
        return calibrate(pixels[at], dark[at], flat_field[at], threshold);
    }

    __device__ float image(int at) const
    {
        return images[at];
    }
};

template <typename Type, bool CORRELATES> __global__ void spots_kernel(slopes_arguments a)
{
    extern __shared__ correlated_box room[];
    int thread = blockIdx.x * SLOPES_THREADS + threadIdx.x;
    int number = min(thread / a.lanes, a.box_count - 1); /* spare threads repeat the last box */
    graph_box mine = a.boxes[number];
    float2 reference = reinterpret_cast<float2 *>(a.sensor.reference)[mine.streamed];
    spot_method method(a.sensor, a.number, a.method);
    spot<lane_team, frame_planes<Type>> box = {{a.lanes},
                                               {static_cast<const Type *>(a.pixels), a.sensor.dark,
                                                a.sensor.flat_field, method.image,
                                                method.levels.threshold, a.width},
                                               mine.box.y * a.width + mine.box.x,
                                               make_int2(mine.box.width, mine.box.height)};
    auto light = [&](int x, int y) { return box.planes.light(box.place(x, y)); };
    shift_room shifts = {static_cast<int>(threadIdx.x) / a.lanes, make_int2(a.widest, a.tallest),
                         room};
    measurement found = !CORRELATES && method.is_plain()
                            ? centroid_of(team_moments(box.team, box.size, light), reference,
                                          method.levels.min_flux)
                            : box.template measure<CORRELATES>(method, reference, shifts);
    bool reports = thread == number * a.lanes;
    if (reports)
        store_slopes(a, mine, found.slopes);
    float flux = block_sum(reports ? found.flux : 0);
    if (threadIdx.x == 0)
        a.fluxes[blockIdx.x * a.sensor_count + a.number] = flux;
}

/* A pyramid's pairs lie together in streamed order. */
__global__ void __launch_bounds__(LARGEST_BLOCK) pyramid_kernel(slopes_arguments a)
{
    sensor_levels levels = a.sensor.levels->of_sensor[a.number];
    int first = a.boxes->streamed;
    float flux = divide_pyramid(
        a.box_count, a.method, levels.min_flux,
        reinterpret_cast<float2 *>(a.sensor.reference) + first, a.kept + first,
        [&](int i) {
            return pupil_place(a.sensor, a.pupil_pixels[first + i])
                .compare<false>(a.pixels, a.format, levels.threshold);
        },
        [&](int i, float2 slopes) { store_slopes(a, a.boxes[i], slopes); });
    if (threadIdx.x == 0)
        a.fluxes[a.number] = flux;
}

template <bool CORRELATES> static void launch_spots(const slopes_arguments &a, cudaStream_t stream)
{
    size_t bytes =
        correlation_bytes(CORRELATES ? SLOPES_THREADS / a.lanes : 0, a.widest, a.tallest);
    auto kernel = a.format == PIXEL_U16   ? spots_kernel<uint16_t, CORRELATES>
                  : a.format == PIXEL_I16 ? spots_kernel<int16_t, CORRELATES>
                  : a.format == PIXEL_U8  ? spots_kernel<uint8_t, CORRELATES>
                                          : spots_kernel<float, CORRELATES>;
    kernel<<<slopes_block_count(&a), SLOPES_THREADS, bytes, stream>>>(a);
}

cudaError_t slopes_launch(const slopes_arguments *arguments, cudaStream_t stream)
{
    if (arguments->method.pyramid)
        pyramid_kernel<<<1, LARGEST_BLOCK, 0, stream>>>(*arguments);
    else if (arguments->method.correlates)
        launch_spots<true>(*arguments, stream);
    else
        launch_spots<false>(*arguments, stream);
    return cudaGetLastError();
}

__global__ void __launch_bounds__(LARGEST_BLOCK) side_order_kernel(device_sides sides, int count)
{
    fetch_side_orders(sides, count);
}

__global__ void __launch_bounds__(LARGEST_BLOCK) side_kernel(device_sides sides, int count)
{
    multiply_side_rows(sides, count, blockIdx.x);
}

cudaError_t side_launch(const device_sides *sides, int count, cudaStream_t stream)
{
    side_order_kernel<<<1, LARGEST_BLOCK, 0, stream>>>(*sides, count);
    side_kernel<<<sides->blocks, LARGEST_BLOCK, 0, stream>>>(*sides, count);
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

__global__ void copy_back_kernel(polled_words *pinned, const float *source, unsigned count)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        store_to_host(pinned, i, __float_as_uint(source[i]));
}

cudaError_t copy_back_launch(polled_words *pinned, const void *source, size_t bytes,
                             cudaStream_t stream)
{
    const unsigned threads = 256, count = bytes / sizeof(float);
    copy_back_kernel<<<(count + threads - 1) / threads, threads, 0, stream>>>(
        pinned, static_cast<const float *>(source), count);
    return cudaGetLastError();
}
