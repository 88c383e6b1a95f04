#include "kernels/cuda/solver/job.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "base/os/memory.h"

#include <pthread.h>
#include <stdatomic.h>

#define LEAST_RESIDENT (1 << 16) /* values; fewer are handled sooner on the host */
#define PIECE_BYTES ((size_t)128 << 10)
#define KEPT_BYTES ((uint64_t)256 << 20) /* by the pool, between solutions */
#define KEPT_FOR_EACH 4                  /* and so many bytes for each that is resident */

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int gpu_number;
static cudaStream_t shared_stream;
static cudaMemPool_t pool; /* since cudaFree() would wait for the persistent kernel to end */

/* Written in a job, and read without a lock: a real-time thread may ask about a small matrix. */
static struct {
    _Atomic uintptr_t first, end;
} residents[64];

static _Thread_local struct error failure;

bool jobs_start(int device, cudaStream_t *stream, struct error *error)
{
    const struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                                .location = {cudaMemLocationTypeDevice, device}};
    gpu_number = device;
    bool done =
        GPU_CHECK(cudaSetDevice(device), error) &&
        GPU_CHECK(cudaStreamCreateWithFlags(&shared_stream, cudaStreamNonBlocking), error) &&
        GPU_CHECK(cudaMemPoolCreate(&pool, &properties), error);
    *stream = shared_stream;
    return done;
}

void job_begin(struct job *job)
{
    pthread_mutex_lock(&turn);
    *job = (struct job){.stream = shared_stream};
    JOB_CUDA(job, cudaSetDevice(gpu_number));
}

void *job_scratch(struct job *job, size_t bytes)
{
    void **block = &job->blocks[job->block_count++].device;
    JOB_CUDA(job, cudaMallocFromPoolAsync(block, GREATER(bytes, 1), pool, job->stream));
    return *block;
}

/* In pieces, since a frame waits for the one that is on the bus. */
static void copy(struct job *job, void *to, const void *from, size_t bytes,
                 enum cudaMemcpyKind kind)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        JOB_CUDA(job, cudaMemcpyAsync((char *)to + done, (const char *)from + done,
                                      LESSER(bytes - done, PIECE_BYTES), kind, job->stream));
}

void *job_place(struct job *job, const void *values, size_t bytes, enum job_use use)
{
    if (!values || job_holds(values)) {
        job->resident |= values != NULL;
        return (void *)values;
    }
    job->blocks[job->block_count].host = use & JOB_WRITES ? (void *)values : NULL;
    job->blocks[job->block_count].bytes = bytes;
    void *block = job_scratch(job, bytes);
    if (use & JOB_READS)
        copy(job, block, values, bytes, cudaMemcpyHostToDevice);
    return block;
}

double *job_matrix(struct job *job, const struct matrix *matrix, enum job_use use)
{
    return job_place(job, matrix->values, sizeof(double) * matrix->rows * matrix->columns, use);
}

/* The more lies on the GPU the more will follow, and mapping memory again is slow. */
static uint64_t bytes_to_keep(void)
{
    uint64_t bytes = KEPT_BYTES;
    for (size_t i = 0; i < COUNT_OF(residents); i++)
        bytes += KEPT_FOR_EACH * (residents[i].end - residents[i].first);
    return bytes;
}

/* While the GPU works. Fresh pages would cost the copy more time than the bus does. */
static void map_results(const struct job *job)
{
    for (int i = 0; i < job->block_count; i++)
        if (job->blocks[i].host)
            memory_map_now(job->blocks[i].host, job->blocks[i].bytes);
}

/* Results return only once the work has succeeded, since LAPACK may yet need what lies there. */
static void leave(struct job *job)
{
    cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){bytes_to_keep()});
    map_results(job);
    JOB_CUDA(job, cudaStreamSynchronize(job->stream));
    for (int i = 0; i < job->block_count; i++) {
        if (job->blocks[i].host)
            copy(job, job->blocks[i].host, job->blocks[i].device, job->blocks[i].bytes,
                 cudaMemcpyDeviceToHost);
        if (job->blocks[i].device)
            cudaFreeAsync(job->blocks[i].device, job->stream);
    }
    JOB_CUDA(job, cudaStreamSynchronize(job->stream));
    cudaGetLastError(); /* or this thread's next launch would report a refused allocation */
    pthread_mutex_unlock(&turn);
}

bool job_end(struct job *job)
{
    leave(job);
    if (job->failed && job->resident)
        failure = job->error;
    else if (job->failed)
        log_warning("solving on the CPU, since %s", job->error.text);
    return !job->failed || job->resident;
}

bool job_check(struct error *error)
{
    bool sound = failure.kind == ERROR_NONE ||
                 error_runtime(error,
                               "the solver's GPU failed: %.400s; if its memory is short, "
                               "set compute.solver = lapack",
                               failure.text);
    failure.kind = ERROR_NONE;
    return sound;
}

static size_t find_resident(uintptr_t first)
{
    size_t i = 0;
    while (i < COUNT_OF(residents) && residents[i].first != first)
        i++;
    return i;
}

double *job_zeros(size_t count)
{
    if (count < LEAST_RESIDENT)
        return NULL;
    struct job job;
    void *values = NULL;
    job_begin(&job);
    size_t place = find_resident(0), bytes = count * sizeof(double);
    if (place < COUNT_OF(residents) &&
        !JOB_CUDA(&job, cudaMallocFromPoolAsync(&values, bytes, pool, job.stream))) {
        JOB_CUDA(&job, cudaMemsetAsync(values, 0, bytes, job.stream));
        residents[place].first = (uintptr_t)values;
        residents[place].end = (uintptr_t)values + bytes;
        job.resident = true;
    }
    job_end(&job);
    return values;
}

/* The second look at `end` tells that `first` is of the same matrix. */
bool job_holds(const void *values)
{
    uintptr_t address = (uintptr_t)values;
    for (size_t i = 0; i < COUNT_OF(residents); i++) {
        uintptr_t end = residents[i].end;
        if (address < end && address >= residents[i].first && residents[i].end == end)
            return true;
    }
    return false;
}

void job_release(double *values)
{
    struct job job;
    job_begin(&job);
    size_t place = find_resident((uintptr_t)values);
    residents[place].end = 0;
    residents[place].first = 0;
    job.blocks[job.block_count++].device = values;
    leave(&job);
}
