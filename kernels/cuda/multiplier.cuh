/* The multiplier blocks of the persistent kernel: from tagged slopes to the product on the host.
 * Threads do not wait for each other until the very end: each holds its next columns in registers
 * and waits only for their slopes. */
#pragma once

#include "kernels/cuda/centroid.cuh"
#include "kernels/cuda/results.cuh"
#include "kernels/cuda/side.cuh"

#include <cuda_fp16.h>

/* A thread's four columns of four rows. */
template <int VECTORS> struct weights {
    uint4 vectors[VECTORS];

    __device__ float4 column(int k) const
    {
        if constexpr (VECTORS == QUAD) {
            uint4 v = vectors[k];
            return make_float4(__uint_as_float(v.x), __uint_as_float(v.y), __uint_as_float(v.z),
                               __uint_as_float(v.w));
        } else {
            uint4 v = vectors[k / 2];
            float2 low = unpack(k % 2 ? v.z : v.x), high = unpack(k % 2 ? v.w : v.y);
            return make_float4(low.x, low.y, high.x, high.y);
        }
    }

    __device__ static float2 unpack(uint32_t halves)
    {
        return make_float2(__half2float(__ushort_as_half(halves & 0xffff)),
                           __half2float(__ushort_as_half(halves >> 16)));
    }
};

/* A multiplier's shared memory. */
struct panel_space {
    float4 *shares; /* each thread's sums, a quad's side by side */
    float4 *totals;
    uint4 *resident;

    __device__ panel_space(const panel_layout &layout, float4 *memory)
        : shares(memory), totals(shares + layout.quads * (layout.groups | 1)),
          resident(reinterpret_cast<uint4 *>(totals + layout.product_quads))
    {
    }
};

/* The slopes of two boxes, once both belong to this job. A box before the first gives zeros. */
__device__ inline void await_slopes(const tagged_slope *tagged, int box, uint32_t job,
                                    float (&slopes)[QUAD])
{
    uint64_t words[QUAD];
#pragma unroll
    for (uint64_t &word : words)
        word = static_cast<uint64_t>(job) << 32;
    for (bool ready = false; !ready;) {
#pragma unroll
        for (int k = 0; k < 2; k++)
            if (box + k >= 0)
                load_from_device(tagged + 2 * (box + k), words[2 * k], words[2 * k + 1]);
        ready = true;
#pragma unroll
        for (uint64_t word : words)
            ready &= word >> 32 == job;
    }
#pragma unroll
    for (int k = 0; k < QUAD; k++)
        slopes[k] = __uint_as_float(static_cast<uint32_t>(words[k]));
}

/* `matrix` and `resident` point at this thread's first vector. */
template <int VECTORS>
__device__ inline weights<VECTORS> load_step(const panel_layout &layout, const uint4 *matrix,
                                             const uint4 *resident, int step)
{
    int threads = layout.quads * layout.groups;
    int first_resident = layout.steps - layout.resident_steps;
    weights<VECTORS> w;
    if (step >= first_resident) {
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            w.vectors[v] = resident[((step - first_resident) * VECTORS + v) * threads];
    } else if (step < layout.cached_steps) {
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            w.vectors[v] = __ldcg(matrix + (step * VECTORS + v) * threads);
    } else { /* first to be evicted, so that the cached steps and the readers' tables stay */
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            w.vectors[v] = __ldcs(matrix + (step * VECTORS + v) * threads);
    }
    return w;
}

template <int VECTORS>
__device__ inline float4 sum_columns(const persistent_arguments &a, const uint4 *matrix,
                                     const uint4 *resident, uint32_t job)
{
    const panel_layout &layout = a.layout;
    const tagged_slope *tagged = a.tagged + blockIdx.x % TAGGED_COPIES * a.tagged_stride;
    int box = 2 * (threadIdx.x / layout.quads) - layout.padding / 2;
    float4 sum = {};
    for (int step = 0; step < layout.steps; step++, box += 2 * layout.groups) {
        weights<VECTORS> w = load_step<VECTORS>(layout, matrix, resident, step);
        float slopes[QUAD];
        await_slopes(tagged, box, job, slopes);
        /* Summed apart first, which keeps the rounding error of a long row small. */
        float4 part = {};
#pragma unroll
        for (int k = 0; k < QUAD; k++) {
            float4 column = w.column(k);
            part =
                make_float4(fmaf(column.x, slopes[k], part.x), fmaf(column.y, slopes[k], part.y),
                            fmaf(column.z, slopes[k], part.z), fmaf(column.w, slopes[k], part.w));
        }
        sum = make_float4(sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w);
    }
    return sum;
}

/* A warp adds up the threads' shares of each quad. */
__device__ inline void add_shares(const panel_layout &layout, const panel_space &space)
{
    int lane = threadIdx.x % WARP;
    for (int quad = threadIdx.x / WARP; quad < layout.quads; quad += PERSISTENT_THREADS / WARP) {
        const float4 *shares = space.shares + quad * (layout.groups | 1);
        float4 sum = {};
#pragma unroll 4
        for (int group = lane; group < layout.groups; group += WARP) {
            float4 share = shares[group];
            sum = make_float4(sum.x + share.x, sum.y + share.y, sum.z + share.z, sum.w + share.w);
        }
        sum = make_float4(warp_sum(sum.x), warp_sum(sum.y), warp_sum(sum.z), warp_sum(sum.w));
        if (lane == 0)
            space.totals[quad] = sum;
    }
}

template <int VECTORS>
__device__ inline void multiply_panel(const persistent_arguments &a, const panel_space &space,
                                      int panel, uint32_t job)
{
    const panel_layout &layout = a.layout;
    int thread = threadIdx.x, threads = layout.quads * layout.groups;
    int bank = (job & JOB_MATRIX_BANK) != 0;
    float4 scale = make_float4(1, 1, 1, 1);
    if (VECTORS < QUAD && thread < layout.quads)
        scale =
            __ldcg(reinterpret_cast<float4 *>(a.row_scales[bank]) + panel * layout.quads + thread);

    if (thread < threads) {
        const uint4 *matrix = static_cast<const uint4 *>(a.matrices[bank]) +
                              static_cast<size_t>(panel) * layout.steps * VECTORS * threads +
                              thread;
        uint4 *resident = space.resident + thread;
        float4 *share =
            space.shares + thread % layout.quads * (layout.groups | 1) + thread / layout.quads;
        int first = (layout.steps - layout.resident_steps) * VECTORS;
        for (int i = 0; job & JOB_NEW_MATRIX && i < layout.resident_steps * VECTORS; i++)
            resident[i * threads] = __ldcs(matrix + (first + i) * threads);
        *share = sum_columns<VECTORS>(a, matrix, resident, job);
    }
    __syncthreads();
    add_shares(layout, space);
    __syncthreads();
    if (thread < layout.product_quads) {
        float4 total = thread < layout.quads ? space.totals[thread] : make_float4(0, 0, 0, 0);
        store_to_host(a.product, panel * layout.product_quads + thread,
                      make_uint4(result_word(total.x * scale.x), result_word(total.y * scale.y),
                                 result_word(total.z * scale.z), result_word(total.w * scale.w)));
    }
}

template <int VECTORS>
__device__ inline void run_multiplier(const persistent_arguments &a, float4 *memory)
{
    panel_space space(a.layout, memory);
    for (uint32_t job = a.last_job;;) {
        job = wait_as_block([&] {
            uint32_t next;
            /* Pairs with the release in await_job(). */
            while ((next = acquire_from_device(&a.signals->job)) == job)
                ;
            return next;
        });
        if (job & JOB_STOP)
            return;
        if (job & JOB_SIDE)
            multiply_side_rows(a.sides, job & JOB_SLOT, blockIdx.x - a.readers);
        else
            for (int panel = blockIdx.x - a.readers; panel < a.layout.panels;
                 panel += a.multipliers)
                multiply_panel<VECTORS>(a, space, panel, job);
        report_done(a);
    }
}
