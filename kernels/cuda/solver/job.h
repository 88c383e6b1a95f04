/* One call's visit to the GPU: what lies on the host is copied in, and its results out. Calls take
 * turns. After a failure, a job's steps do nothing. */
#pragma once

#include "ao/linalg/solver.h"
#include "kernels/cuda/gpu.h"

struct job {
    cudaStream_t stream;
    struct {
        void *device, *host; /* `host` is where it is to return, or NULL */
        size_t bytes;
    } blocks[10];
    int block_count;
    bool resident; /* it uses a resident matrix, so LAPACK cannot stand in */
    bool failed;
    struct error error;
};

#define JOB_STEP(job, succeeds) ((job)->failed = (job)->failed || !(succeeds))
#define JOB_CUDA(job, call) JOB_STEP(job, GPU_CHECK(call, &(job)->error))

enum job_use { JOB_READS = 1, JOB_WRITES = 2, JOB_CHANGES = 3 };

/* Once, before the first job. */
bool jobs_start(int device, cudaStream_t *stream, struct error *error);

void job_begin(struct job *job);

/* Where the values are on the GPU; NULL for NULL. */
void *job_place(struct job *job, const void *values, size_t bytes, enum job_use use);
double *job_matrix(struct job *job, const struct matrix *matrix, enum job_use use);
void *job_scratch(struct job *job, size_t bytes);

/* False if the work is left to LAPACK. */
bool job_end(struct job *job);

/* The members of struct solver. */
double *job_zeros(size_t count);
bool job_holds(const void *values);
void job_release(double *values);
bool job_check(struct error *error);
