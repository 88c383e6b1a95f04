/* A reader block's work on a tile of any sensor. */
#pragma once

#include "kernels/cuda/pyramid.cuh"
#include "kernels/cuda/spot.cuh"
#include "kernels/cuda/tile_reader.cuh"

__device__ inline void read_spots(const persistent_arguments &a, reader_job &job, tile t,
                                  spot_method method, float *staged)
{
    int lanes = 1 << t.lanes_shift, number = threadIdx.x >> t.lanes_shift;
    int corner = a.corners[t.first_box + min(number, t.box_count - 1)];
    read_tile(a, job, t, staged, [&](const tile_share &share, bool due) {
        if (!due)
            return;
        const float *light = staged + share.box.stage;
        measurement found =
            method.measure(lane_team{lanes}, make_int2(share.box.width, share.box.height), corner,
                           share.reference, [=](int x, int y) { return light[y * t.pitch + x]; });
        if ((threadIdx.x & (lanes - 1)) == 0)
            publish(a, job, share.box_number, found);
    });
}

/* It is gone through many times, so it is first brought into the GPU's memory. */
__device__ inline void read_large_spot(const persistent_arguments &a, reader_job &job, tile t,
                                       spot_method method)
{
    tile_box box = a.boxes[t.first_box];
    float *light = a.scratch + static_cast<size_t>(blockIdx.x) * a.scratch_floats;
    await_rows(a, job, t.end_row);
    int2 size = job.announcement == DROPPED ? make_int2(0, 0) : make_int2(box.width, box.height);
#pragma unroll 4
    for (int i = threadIdx.x; i < size.x * size.y; i += PERSISTENT_THREADS)
        light[i] = job.light_from_host(box.stage + i / size.x * a.width + i % size.x);
    __syncthreads();
    measurement found = method.measure(block_team(), size, box.stage, job.reference(t.first_box),
                                       [=](int x, int y) { return light[y * size.x + x]; });
    if (threadIdx.x == 0)
        publish(a, job, t.first_box, found);
}

__device__ inline measurement compare_pupils(const reader_job &job, const pupil_place &place)
{
    if (job.announcement == DROPPED)
        return {};
    return place.compare<true>(job.pixels, job.format(), job.threshold);
}

/* A thread to a pair, which is published undivided as soon as its rows are there. */
__device__ inline void stream_pyramid(const persistent_arguments &a, reader_job &job, tile t)
{
    int box = t.first_box + min(static_cast<int>(threadIdx.x), t.box_count - 1);
    int end_row = static_cast<int>(threadIdx.x) < t.box_count ? a.boxes[box].end_row : 0;
    pupil_place place(job.sensor, a.pupil_pixels[box]);
    for (int rows_done = 0; rows_done < t.end_row; rows_done = job.rows()) {
        await_rows(a, job, max(rows_done + 1, t.first_end_row));
        if (end_row > rows_done && end_row <= job.rows())
            publish(a, job, box, compare_pupils(job, place));
    }
}

__device__ inline void read_whole_pyramid(const persistent_arguments &a, reader_job &job, tile t)
{
    await_rows(a, job, t.end_row);
    float flux = divide_pyramid(
        t.box_count, t.method, job.min_flux,
        reinterpret_cast<float2 *>(job.sensor.reference) + t.first_box, a.kept + t.first_box,
        [&](int i) {
            return compare_pupils(job, pupil_place(job.sensor, a.pupil_pixels[t.first_box + i]));
        },
        [&](int i, float2 slopes) {
            publish(a, job, t.first_box + i, {0, slopes});
        });
    job.flux = threadIdx.x == 0 ? flux : 0;
}

__device__ inline void read_by_method(const persistent_arguments &a, reader_job &job, const tile &t,
                                      float *staged)
{
    spot_method method(job.sensor, t.sensor, t.method, a.width);
    if (job.word & JOB_REFERENCE)
        for (int box = t.first_box + threadIdx.x; box < t.first_box + t.box_count;
             box += PERSISTENT_THREADS)
            publish(a, job, box, {0, job.reference(box)});
    else if (a.late_pyramid)
        stream_pyramid(a, job, t);
    else if (t.method == SENSOR_PYRAMID_SLOPES || t.method == SENSOR_PYRAMID_PIXELS)
        read_whole_pyramid(a, job, t);
    else if (method.is_plain())
        read_centroids(a, job, t, staged);
    else if (t.unit_count > 0)
        read_spots(a, job, t, method, staged);
    else
        read_large_spot(a, job, t, method);
}
