/* The reader blocks of the persistent kernel: they take each job from the host, and go through
 * their tiles. */
#pragma once

#include "kernels/cuda/method_reader.cuh"
#include "kernels/cuda/side.cuh"

template <typename Read>
__device__ inline void for_my_tiles(const persistent_arguments &a, Read read)
{
    int reader = blockIdx.x;
    int my_tiles = (a.tile_count - reader + a.readers - 1) / a.readers;
    for (int turn = my_tiles - 1; turn >= 0; turn--) {
        tile t = a.tiles[turn * a.readers + reader];
        read(t);
        __syncthreads();
    }
}

/* Each of the first threads gives a sensor's flux. They make a whole cache line, which the host
 * takes sooner than a part of one. */
__device__ inline void report_flux(const persistent_arguments &a, float flux)
{
    if (threadIdx.x < FLUX_WORDS)
        store_to_host(a.fluxes, blockIdx.x * FLUX_WORDS + threadIdx.x, result_word(flux));
}

__device__ inline void read_plain_frame(const persistent_arguments &a, uint32_t word, float *staged)
{
    reader_job job(a, word);
    for_my_tiles(a, [&](const tile &t) { read_centroids(a, job, t, staged); });
    report_flux(a, block_sum(job.flux));
}

template <bool CORRELATES>
__device__ inline void read_any_frame(const persistent_arguments &a, uint32_t word, float *staged)
{
    reader_job job(a, word);
    float flux = 0;
    for_my_tiles(a, [&](const tile &t) {
        job.begin_sensor(t.sensor);
        read_by_method<CORRELATES>(a, job, t, staged);
        __syncthreads();
        float of_tile = block_sum(job.flux);
        flux += static_cast<int>(threadIdx.x) == t.sensor ? of_tile : 0;
    });
    report_flux(a, flux);
}

/* The first reader passes a job on to the multipliers: a side's only once its vector is here. */
__device__ inline uint32_t await_job(const persistent_arguments &a, uint32_t last)
{
    uint32_t word = wait_as_block([&] {
        uint32_t job;
        /* Pairs with the release in the host's post_job(). */
        while ((job = acquire_from_host(&a.doorbells[blockIdx.x].job)) == last)
            ;
        if (blockIdx.x == 0 && !(job & JOB_SIDE))
            release_to_device(&a.signals->job, job);
        return job;
    });
    if (blockIdx.x == 0 && word & JOB_SIDE) {
        fetch_side_orders(a.sides, word & JOB_SLOT);
        __syncthreads();
        if (threadIdx.x == 0)
            release_to_device(&a.signals->job, word);
    }
    return word;
}

template <bool CORRELATES>
__device__ inline void run_reader(const persistent_arguments &a, float *staged)
{
    for (uint32_t word = a.last_job; word = await_job(a, word), !(word & JOB_STOP);) {
        if (!CORRELATES && word & JOB_PLAIN)
            read_plain_frame(a, word, staged);
        else if (!(word & JOB_SIDE))
            read_any_frame<CORRELATES>(a, word, staged);
        report_done(a);
        if (blockIdx.x == 0)
            finish_job(a, word);
    }
}
