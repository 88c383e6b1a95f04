/* A reader block's work on a tile of any sensor. */
#pragma once

#include "kernels/cuda/pyramid.cuh"
#include "kernels/cuda/spot.cuh"
#include "kernels/cuda/tile_reader.cuh"

/* Places count bytes, which saves a multiplication at each load. */
struct copied_planes {
    static constexpr int STEP = sizeof(float);
    const char *lights, *images;
    int pitch;

    /* The image follows the light. */
    __device__ copied_planes(const float *both, int plane_floats, int row_floats)
        : lights(reinterpret_cast<const char *>(both)),
          images(reinterpret_cast<const char *>(both + plane_floats)), pitch(row_floats * STEP)
    {
    }

    __device__ float light(int place) const
    {
        return *reinterpret_cast<const float *>(lights + place);
    }

    __device__ float image(int place) const
    {
        return *reinterpret_cast<const float *>(images + place);
    }
};

/* By the last threads, since the first fetch the pixels. */
__device__ inline void stage_image(const persistent_arguments &a, const tile &t, const float *image,
                                   float *plane)
{
    int number = PERSISTENT_THREADS - 1 - threadIdx.x;
    unit place = image && number < t.unit_count ? a.units[t.first_unit + number] : unit{-1, 0};
    if (place.pixel < 0)
        return;
    auto *source = reinterpret_cast<const float4 *>(image + place.pixel);
    float4 low = __ldcg(source), high = __ldcg(source + 1);
    reinterpret_cast<float4 *>(plane + place.stage)[0] = low;
    reinterpret_cast<float4 *>(plane + place.stage)[1] = high;
}

/* `measure(spot, share, due)` gives a measurement. */
template <typename Measure>
__device__ inline void read_staged_spots(const persistent_arguments &a, reader_job &job,
                                         const tile &t, const spot_method &method, float *staged,
                                         Measure measure)
{
    lane_team team = {1 << t.lanes_shift};
    stage_image(a, t, method.image, staged + t.plane_floats);
    read_tile(a, job, t, staged, [&](const tile_share &share, bool due) {
        int2 size = job.size_of(share.box, due);
        measurement found = measure(
            spot<lane_team, copied_planes>{
                team, {staged, t.plane_floats, t.pitch}, share.box.stage, size},
            share, due);
        if (due && team.leads())
            publish(a, job, share.box_number, found);
    });
}

/* It is gone through many times, so it is first brought into the GPU's memory. */
__device__ inline spot<block_team, copied_planes>
copy_large_spot(const persistent_arguments &a, reader_job &job, const tile &t, const float *image)
{
    tile_box box = a.boxes[t.first_box];
    int count = box.width * box.height;
    auto pixel = [&](int i) { return box.stage + i / box.width * a.width + i % box.width; };
    float *lights = a.scratch + static_cast<size_t>(blockIdx.x) * a.scratch_floats;
#pragma unroll 1
    for (int i = threadIdx.x; image && i < count; i += PERSISTENT_THREADS)
        lights[count + i] = __ldcg(image + pixel(i));
    await_rows(a, job, t.end_row);
    int2 size = job.size_of(box, true);
    with_typed_pixels(job.pixels(), job.format(), [&](auto *pixels) {
#pragma unroll 1
        for (int i = threadIdx.x; i < size.x * size.y; i += PERSISTENT_THREADS)
            lights[i] = job.light_from_host(pixels, pixel(i));
    });
    __syncthreads();
    return {{}, {lights, count, box.width}, 0, size};
}

__device__ inline void publish_large(const persistent_arguments &a, reader_job &job, const tile &t,
                                     measurement found)
{
    if (threadIdx.x == 0)
        publish(a, job, t.first_box, found);
}

__device__ inline void read_spots(const persistent_arguments &a, reader_job &job, const tile &t,
                                  float *staged)
{
    spot_method method(job.sensor, t.sensor, t.method);
    auto measure = [&](auto box, const tile_share &share, bool due) {
        return box.team.goes_on(due) ? box.template measure<false>(method, share.reference)
                                     : measurement{};
    };
    if (method.is_plain())
        read_centroids(a, job, t, staged);
    else if (t.unit_count == 0)
        publish_large(a, job, t,
                      copy_large_spot(a, job, t, method.image)
                          .measure<false>(method, job.reference(t.first_box)));
    else
        read_staged_spots(a, job, t, method, staged, measure);
}

__device__ inline void read_correlated(const persistent_arguments &a, reader_job &job,
                                       const tile &t, float *staged)
{
    spot_method method(job.sensor, t.sensor, t.method);
    int2 largest = make_int2(t.widest, t.tallest);
    auto *room = reinterpret_cast<correlated_box *>(staged + 2 * t.plane_floats);
    if (t.unit_count == 0)
        publish_large(a, job, t,
                      copy_large_spot(a, job, t, method.image)
                          .measure<true>(method, job.reference(t.first_box), {0, largest, room}));
    else
        read_staged_spots(
            a, job, t, method, staged, [&](auto box, const tile_share &share, bool due) {
                int done = __syncthreads_count(box.team.leads() && share.box_number >= 0 && !due &&
                                               share.box.end_row <= job.rows());
                return box.template measure<true>(
                    method, share.reference,
                    {share.box_number - t.first_box - done, largest, room});
            });
}

__device__ inline measurement compare_pupils(const reader_job &job, pupil_place place)
{
    if (job.announcement == DROPPED)
        return {};
#pragma unroll
    for (int i = 0; i < PYRAMID_PUPILS; i++)
        place.at[i] = job.source_of(place.at[i]); /* -1 stays as it is */
    return place.compare<true>(job.pixels(), job.format(), job.threshold);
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

__device__ inline void publish_references(const persistent_arguments &a, reader_job &job,
                                          const tile &t)
{
    for (int box = t.first_box + threadIdx.x; box < t.first_box + t.box_count;
         box += PERSISTENT_THREADS)
        publish(a, job, box, {0, job.reference(box)});
}

template <bool CORRELATES>
__device__ inline void read_by_method(const persistent_arguments &a, reader_job &job, const tile &t,
                                      float *staged)
{
    if (job.word & JOB_REFERENCE)
        return publish_references(a, job, t);
    if (t.method.pyramid)
        return a.late_pyramid ? stream_pyramid(a, job, t) : read_whole_pyramid(a, job, t);
    if (CORRELATES && t.method.correlates)
        return read_correlated(a, job, t, staged);
    read_spots(a, job, t, staged);
}
