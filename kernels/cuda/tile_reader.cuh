/* A reader block's work on a tile of Shack-Hartmann boxes: from the host's pixels to tagged slopes.
 */
#pragma once

#include "kernels/cuda/results.cuh"
#include "kernels/cuda/team.cuh"

/* An announcement of every row in no format: what a dropped job is finished with. */
constexpr uint32_t DROPPED = (1U << BELL_FORMAT_SHIFT) - 1;

/* Each sensor's, once a job has seen that its frame is borrowed. */
__shared__ uint64_t borrowed_sources[MAX_SENSORS];

struct reader_job {
    const persistent_arguments &arguments;
    uint32_t word;
    int sensor_number;
    const device_sensor &sensor;
    float threshold, min_flux;
    uint32_t announcement; /* the latest seen */
    float flux;            /* of the boxes that this thread has published */

    __device__ reader_job(const persistent_arguments &a, uint32_t job)
        : arguments(a), word(job), sensor(a.sensors[(job & JOB_SENSOR_BANK) != 0]), announcement(0)
    {
        begin_sensor(0);
    }

    __device__ void begin_sensor(int number)
    {
        sensor_number = number;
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

    /* The pixels may be read once there are rows: a place in the frame is at `source_of()` it. */
    __device__ const void *pixels() const
    {
        if (!(announcement & BELL_BORROWED))
            return arguments.pixels[word & JOB_SLOT];
        return reinterpret_cast<const void *>(borrowed_sources[sensor_number] &
                                              ((1ULL << SOURCE_GAP_SHIFT) - 1));
    }

    __device__ int source_of(int pixel) const
    {
        int gap =
            announcement & BELL_BORROWED ? borrowed_sources[sensor_number] >> SOURCE_GAP_SHIFT : 0;
        return gap ? pixel - pixel / arguments.width * gap : pixel;
    }

    template <typename Type> __device__ float light_from_host(const Type *typed, int pixel) const
    {
        return calibrate(load_pixel<true>(typed + source_of(pixel)), __ldcg(sensor.dark + pixel),
                         __ldcg(sensor.flat_field + pixel), threshold);
    }

    __device__ int rows() const
    {
        return announcement & DROPPED;
    }

    __device__ int format() const
    {
        return (announcement & ~BELL_BORROWED) >> BELL_FORMAT_SHIFT;
    }
};

/* The sources of a borrowed frame cost a trip over the bus, which is made at its first rows. */
__device__ inline void await_rows(const persistent_arguments &a, reader_job &job, int rows)
{
    const doorbell &bell = a.doorbells[blockIdx.x];
    int slot = job.word & JOB_SLOT;
    while (job.rows() < rows) {
        uint32_t news = BELL_BORROWED & ~job.announcement;
        job.announcement = wait_as_block([&] {
            for (;;) {
                /* Pairs with the releases in the host's announce() and finish(). */
                uint64_t rung = acquire_from_host(&bell.slots[slot].whole);
                if (rung >> 32)
                    return DROPPED;
                if (static_cast<int>(rung & DROPPED) >= rows || rung & news)
                    return static_cast<uint32_t>(rung);
            }
        });
        if (job.announcement & news) {
            if (threadIdx.x < MAX_SENSORS)
                borrowed_sources[threadIdx.x] = __ldcv(&bell.sources[slot][threadIdx.x]);
            __syncthreads();
        }
    }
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

/* A borrowed frame may be aligned to only eight bytes. */
__device__ inline uint4 fetch_vector(const uint4 *source)
{
    if (reinterpret_cast<uintptr_t>(source) % sizeof(uint4) == 0)
        return __ldcv(source);
    auto *halves = reinterpret_cast<const uint2 *>(source);
    uint2 low = __ldcv(halves), high = __ldcv(halves + 1);
    return make_uint4(low.x, low.y, high.x, high.y);
}

__device__ inline void fetch_unit(const reader_job &job, int place, float (&raw)[UNIT_PIXELS])
{
    const void *pixels = job.pixels();
    int pixel = job.source_of(place);
    if (job.format() == PIXEL_F32) {
        auto *source = reinterpret_cast<const uint4 *>(static_cast<const float *>(pixels) + pixel);
        uint4 low = fetch_vector(source), high = fetch_vector(source + 1);
        uint32_t words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
        for (int i = 0; i < UNIT_PIXELS; i++)
            raw[i] = __uint_as_float(words[i]);
    } else if (job.format() == PIXEL_U8) {
        uint2 bytes = __ldcv(static_cast<const uint2 *>(pixels) + pixel / UNIT_PIXELS);
#pragma unroll
        for (int i = 0; i < UNIT_PIXELS; i++)
            raw[i] = widen(i < 4 ? bytes.x : bytes.y, 0x7440 + i % 4, 0);
    } else {
        const uint4 *source = static_cast<const uint4 *>(pixels) + pixel / UNIT_PIXELS;
        uint4 vector = fetch_vector(source);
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
 * fetched with each, and so is every unit of a scrambled frame. `measure(share, due)` publishes the
 * boxes that have just ended. */
template <typename Measure>
__device__ inline void read_tile(const persistent_arguments &a, reader_job &job, const tile &t,
                                 float *staged, Measure measure)
{
    tile_share share = prepare_share(a, job, t);
    for (int rows_done = 0; rows_done < t.end_row; rows_done = job.rows()) {
        int pixel = share.place.pixel;
        unit_calibration calibration = fetch_calibration(job, pixel);
        await_rows(a, job, max(rows_done + 1, t.first_end_row));
        if (job.announcement != DROPPED && pixel >= 0 &&
            (a.scrambled ||
             (pixel < job.rows() * a.width && pixel + UNIT_PIXELS > rows_done * a.width)))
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
    moments sum = with_typed_pixels(job.pixels(), job.format(), [&](auto *pixels) {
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
