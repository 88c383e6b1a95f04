/* A reader block's work on a tile of Shack-Hartmann boxes: from the host's pixels to tagged slopes.
 */
#pragma once

#include "kernels/cuda/results.cuh"
#include "kernels/cuda/team.cuh"

/* An announcement of every row in no format: what a dropped job is finished with. */
constexpr uint32_t DROPPED = (1U << BELL_FORMAT_SHIFT) - 1;

struct reader_job {
    uint32_t word;
    const void *pixels;
    const device_sensor &sensor;
    float threshold, min_flux;
    uint32_t announcement; /* the latest seen */
    float flux;            /* of the boxes that this thread has published */

    __device__ reader_job(const persistent_arguments &a, uint32_t job)
        : word(job), pixels(a.pixels[job & JOB_SLOT]),
          sensor(a.sensors[(job & JOB_SENSOR_BANK) != 0]), announcement(0)
    {
        begin_sensor(0);
    }

    __device__ void begin_sensor(int number)
    {
        threshold = __ldcg(&sensor.levels->of_sensor[number].threshold);
        min_flux = __ldcg(&sensor.levels->of_sensor[number].min_flux);
        flux = 0;
    }

    __device__ float2 reference(int box) const
    {
        return __ldcg(reinterpret_cast<float2 *>(sensor.reference) + box);
    }

    /* None for a box that is not due, or whose pixels never came. */
    __device__ int2 size_of(const tile_box &box, bool due) const
    {
        return due && announcement != DROPPED ? make_int2(box.width, box.height) : make_int2(0, 0);
    }

    template <typename Type> __device__ float light_from_host(const Type *typed, int pixel) const
    {
        return calibrate(load_pixel<true>(typed + pixel), __ldcg(sensor.dark + pixel),
                         __ldcg(sensor.flat_field + pixel), threshold);
    }

    __device__ int rows() const
    {
        return announcement & DROPPED;
    }

    __device__ int format() const
    {
        return announcement >> BELL_FORMAT_SHIFT;
    }
};

__device__ inline void await_rows(const persistent_arguments &a, reader_job &job, int rows)
{
    if (job.rows() >= rows)
        return;
    const uint64_t *bell = &a.doorbells[blockIdx.x].slots[job.word & JOB_SLOT].whole;
    job.announcement = wait_as_block([&] {
        for (;;) {
            /* Pairs with the releases in the host's announce() and finish(). */
            uint64_t rung = acquire_from_host(bell);
            if (rung >> 32)
                return DROPPED;
            if (static_cast<int>(rung & DROPPED) >= rows)
                return static_cast<uint32_t>(rung);
        }
    });
}

__device__ inline void publish(const persistent_arguments &a, reader_job &job, int box,
                               measurement found)
{
    float2 slopes = found.slopes;
    job.flux += found.flux;
    uint64_t tag = static_cast<uint64_t>(job.word) << 32;
    for (int copy = 0; copy < TAGGED_COPIES; copy++)
        store_to_device(a.tagged + copy * a.tagged_stride + 2 * box,
                        tag | __float_as_uint(slopes.x), tag | __float_as_uint(slopes.y));
}

/* A float with these top bits is 2^23 plus its low bits, which is quicker than a conversion. */
__device__ inline float widen(uint32_t word, uint32_t selector, float offset)
{
    return __uint_as_float(__byte_perm(word, 0x4b000000, selector)) - (0x1p23F + offset);
}

__device__ inline void fetch_unit(const reader_job &job, int pixel, float (&raw)[UNIT_PIXELS])
{
    if (job.format() == PIXEL_F32) {
        auto *source =
            reinterpret_cast<const float4 *>(static_cast<const float *>(job.pixels) + pixel);
        float4 low = __ldcv(source), high = __ldcv(source + 1);
        raw[0] = low.x, raw[1] = low.y, raw[2] = low.z, raw[3] = low.w;
        raw[4] = high.x, raw[5] = high.y, raw[6] = high.z, raw[7] = high.w;
    } else if (job.format() == PIXEL_U8) {
        uint2 bytes = __ldcv(static_cast<const uint2 *>(job.pixels) + pixel / UNIT_PIXELS);
#pragma unroll
        for (int i = 0; i < UNIT_PIXELS; i++)
            raw[i] = widen(i < 4 ? bytes.x : bytes.y, 0x7440 + i % 4, 0);
    } else {
        const uint4 *source = static_cast<const uint4 *>(job.pixels) + pixel / UNIT_PIXELS;
        uint4 vector = __ldcv(source);
        uint32_t pairs[] = {vector.x, vector.y, vector.z, vector.w};
        bool is_signed = job.format() == PIXEL_I16;
#pragma unroll
        for (int i = 0; i < UNIT_PIXELS; i++)
            raw[i] = widen(pairs[i / 2] ^ (is_signed ? 0x80008000 : 0), i % 2 ? 0x7432 : 0x7410,
                           is_signed ? 0x1p15F : 0);
    }
}

/* All that a thread needs for a tile, fetched while the pixels are still on their way. */
struct tile_share {
    unit place;
    int box_number; /* negative for none */
    tile_box box;
    float2 reference;
};

__device__ inline tile_share prepare_share(const persistent_arguments &a, const reader_job &job,
                                           const tile &t)
{
    tile_share share = {};
    share.place.pixel = share.box_number = -1;
    int thread = threadIdx.x;
    if (thread < t.unit_count)
        share.place = a.units[t.first_unit + thread];
    if (thread >> t.lanes_shift < t.box_count) {
        share.box_number = t.first_box + (thread >> t.lanes_shift);
        share.box = a.boxes[share.box_number];
        share.reference = job.reference(share.box_number);
    }
    return share;
}

/* Fetched again for each strip, which frees its registers while boxes are measured. */
struct unit_calibration {
    float4 dark[2], flat_field[2];
};

__device__ inline unit_calibration fetch_calibration(const reader_job &job, int pixel)
{
    unit_calibration unit = {};
#pragma unroll
    for (int half = 0; half < 2; half++)
        if (pixel >= 0) {
            int vector = pixel / 4 + half;
            unit.dark[half] = __ldcg(reinterpret_cast<float4 *>(job.sensor.dark) + vector);
            unit.flat_field[half] =
                __ldcg(reinterpret_cast<float4 *>(job.sensor.flat_field) + vector);
        }
    return unit;
}

__device__ inline void stage_unit(const reader_job &job, unit place,
                                  const unit_calibration &calibration, float *staged)
{
    float raw[UNIT_PIXELS];
    fetch_unit(job, place.pixel, raw);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        float4 dark = calibration.dark[half], flat = calibration.flat_field[half];
        reinterpret_cast<float4 *>(staged + place.stage)[half] =
            make_float4(calibrate(raw[4 * half], dark.x, flat.x, job.threshold),
                        calibrate(raw[4 * half + 1], dark.y, flat.y, job.threshold),
                        calibrate(raw[4 * half + 2], dark.z, flat.z, job.threshold),
                        calibrate(raw[4 * half + 3], dark.w, flat.w, job.threshold));
    }
}

__device__ inline void measure_centroids(const persistent_arguments &a, reader_job &job,
                                         const tile &t, const tile_share &share, bool due,
                                         const float *staged)
{
    const tile_box &box = share.box;
    if (!__any_sync(WHOLE_WARP, due))
        return;
    lane_team team = {1 << t.lanes_shift};
    const float *corner = staged + box.stage;
    moments sum = team_moments(team, make_int2(due ? box.width : 0, box.height),
                               [&](int x, int y) { return corner[y * t.pitch + x]; });
    if (due && team.leads())
        publish(a, job, share.box_number, centroid_of(sum, share.reference, job.min_flux));
}

/* Takes the tile's rows in whatever strips they come. A unit that lies across two strips is
 * fetched with each. `measure(share, due)` publishes the boxes that have just ended. */
template <typename Measure>
__device__ inline void read_tile(const persistent_arguments &a, reader_job &job, const tile &t,
                                 float *staged, Measure measure)
{
    tile_share share = prepare_share(a, job, t);
    for (int rows_done = 0; rows_done < t.end_row; rows_done = job.rows()) {
        int pixel = share.place.pixel;
        unit_calibration calibration = fetch_calibration(job, pixel);
        await_rows(a, job, max(rows_done + 1, t.first_end_row));
        if (job.announcement != DROPPED && pixel >= 0 && pixel < job.rows() * a.width &&
            pixel + UNIT_PIXELS > rows_done * a.width)
            stage_unit(job, share.place, calibration, staged);
        __syncthreads();
        measure(share, share.box.end_row > rows_done && share.box.end_row <= job.rows());
    }
}

/* A box too large to stage: each warp takes a band of its rows straight from the host. */
__device__ inline void read_large_box(const persistent_arguments &a, reader_job &job, const tile &t)
{
    tile_box box = a.boxes[t.first_box];
    await_rows(a, job, t.end_row);
    moments sum = with_typed_pixels(job.pixels, job.format(), [&](auto *pixels) {
        return team_moments(block_team(), job.size_of(box, true), [&](int x, int y) {
            return job.light_from_host(pixels, box.stage + y * a.width + x);
        });
    });
    if (threadIdx.x == 0)
        publish(a, job, t.first_box, centroid_of(sum, job.reference(t.first_box), job.min_flux));
}

__device__ inline void read_centroids(const persistent_arguments &a, reader_job &job, const tile &t,
                                      float *staged)
{
    if (t.unit_count == 0)
        read_large_box(a, job, t);
    else
        read_tile(a, job, t, staged, [&](const tile_share &share, bool due) {
            measure_centroids(a, job, t, share, due, staged);
        });
}
