/* Measures what the bus and the GPU's memory allow at best. */
#include "kernels/cuda/floors.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/pace.h"
#include "kernels/cuda/gpu.h"
#include "kernels/engine.h"

#include <string.h>

#define VECTOR_BYTES 16
#define MOST_BLOCKS 16
#define SWEEPS 5
#define SWEEP_BYTES ((size_t)1 << 30) /* far beyond any cache */
#define TIMEOUT_NS NS_PER_S

struct echo {
    struct echo_arguments arguments;
    struct doorbell *doorbells;
    void *in;
    int blocks;
};

static void ring(const struct echo *echo, uint32_t job)
{
    for (int block = 0; block < echo->blocks; block++)
        __atomic_store_n(&echo->doorbells[block].job, job, __ATOMIC_RELEASE);
}

/* The bytes are freshly written, as a frame's are. Negative if no answer comes. */
static int64_t time_echo_ns(const struct echo *echo, uint32_t job)
{
    memset(echo->in, (int)job, (size_t)echo->arguments.in_vectors * VECTOR_BYTES);
    /* A pause that varies, or the ringing falls into step with the kernel's polling. */
    int64_t start_ns = clock_now_ns() + 20 * NS_PER_US + job * 37 % 1000;
    pace_idle(start_ns, true);
    ring(echo, job);
    size_t words = (size_t)echo->arguments.out_vectors * VECTOR_BYTES / sizeof job;
    for (size_t word = 0; word < words; word += CACHE_LINE / sizeof job)
        while (polled_acquire(echo->arguments.out, word) != job)
            if (clock_now_ns() - start_ns > TIMEOUT_NS)
                return -1;
    return clock_now_ns() - start_ns;
}

static bool measure_echoes(struct gpu *gpu, int multiprocessors, const struct engine_echoes *echoes,
                           struct error *error)
{
    size_t bytes_in = echoes->bytes_in, bytes_out = echoes->bytes_out;
    struct echo echo = {
        .arguments = {.in_vectors = (int)DIVIDE_UP(bytes_in, VECTOR_BYTES),
                      .out_vectors = (int)DIVIDE_UP(GREATER(bytes_out, 1), VECTOR_BYTES)}};
    struct echo_arguments *to = &echo.arguments;
    echo.blocks = DIVIDE_UP(GREATER(to->in_vectors, 1), ECHO_THREADS);
    echo.blocks = LESSER(echo.blocks, LESSER(multiprocessors, MOST_BLOCKS));
    if (!gpu_allocate_pinned(gpu, &echo.doorbells, MOST_BLOCKS * sizeof *echo.doorbells, error) ||
        !gpu_allocate_pinned(gpu, &echo.in, bytes_in + VECTOR_BYTES, error) ||
        !gpu_allocate_pinned(gpu, &to->out, bytes_out + VECTOR_BYTES, error) ||
        !gpu_allocate(gpu, &to->arrivals, sizeof *to->arrivals, error))
        return false;
    to->doorbells = echo.doorbells;
    to->in = echo.in;
    if (!GPU_CHECK(echo_launch(to, echo.blocks, gpu->work), error))
        return false;
    int64_t took_ns = 0;
    for (size_t i = 0; i < echoes->count && took_ns >= 0; i++) {
        pace_idle(clock_now_ns() + echoes->pause_ns, true);
        took_ns = time_echo_ns(&echo, (uint32_t)i + 1);
        echoes->times_us[i] = (float)took_ns / NS_PER_US;
    }
    ring(&echo, ECHO_STOP);
    return GPU_CHECK(gpu_await(gpu, TIMEOUT_NS, NULL), error) &&
           (took_ns >= 0 || error_runtime(error, "the GPU did not answer its doorbell"));
}

/* Timed as the difference of two runs, which leaves out the cost of launching and waiting. */
static bool measure_memory(struct gpu *gpu, int multiprocessors, double *gb_per_s,
                           struct error *error)
{
    size_t free_bytes, total_bytes;
    void *memory;
    if (!GPU_CHECK(cudaMemGetInfo(&free_bytes, &total_bytes), error))
        return false;
    size_t bytes = LESSER(SWEEP_BYTES, free_bytes / 2);
    if (!gpu_allocate(gpu, &memory, bytes, error))
        return false;
    const int sweeps[] = {1, 1, 1 + SWEEPS}; /* the first warms up */
    int64_t took_ns[COUNT_OF(sweeps)];
    for (size_t run = 0; run < COUNT_OF(sweeps); run++) {
        int64_t start_ns = clock_now_ns();
        for (int i = 0; i < sweeps[run]; i++)
            if (!GPU_CHECK(sweep_launch(memory, bytes, multiprocessors, gpu->work), error))
                return false;
        if (!GPU_CHECK(gpu_await(gpu, TIMEOUT_NS, NULL), error))
            return false;
        took_ns[run] = clock_now_ns() - start_ns;
    }
    *gb_per_s = (double)bytes * SWEEPS / (double)(took_ns[2] - took_ns[1]);
    return true;
}

static bool open_gpu(struct gpu *gpu, int device, int *multiprocessors, struct error *error)
{
    return gpu_open(gpu, GREATER(device, 0), error) &&
           GPU_CHECK(
               cudaDeviceGetAttribute(multiprocessors, cudaDevAttrMultiProcessorCount, gpu->device),
               error);
}

bool engine_time_echoes(int device, const struct engine_echoes *echoes, struct error *error)
{
    struct gpu gpu;
    int count;
    bool measured =
        open_gpu(&gpu, device, &count, error) && measure_echoes(&gpu, count, echoes, error);
    gpu_close(&gpu);
    return measured;
}

bool engine_measure_bandwidth(int device, double *gb_per_s, struct error *error)
{
    struct gpu gpu;
    int count;
    bool measured =
        open_gpu(&gpu, device, &count, error) && measure_memory(&gpu, count, gb_per_s, error);
    gpu_close(&gpu);
    return measured;
}
