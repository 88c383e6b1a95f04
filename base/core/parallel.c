#include "base/core/parallel.h"

#include "base/core/common.h"

#include <cblas.h>
#include <pthread.h>
#include <stdatomic.h>

#define MOST_THREADS 64

struct job {
    parallel_work *work;
    void *context;
    int count, run;
    atomic_int next;
    atomic_bool failed;
};

static void *take_parts(void *argument)
{
    struct job *job = argument;
    for (int first; (first = atomic_fetch_add(&job->next, job->run)) < job->count;)
        if (!job->work(job->context, first, LESSER(first + job->run, job->count)))
            job->failed = true;
    return NULL;
}

bool parallel_run(int count, size_t values, parallel_work *work, void *context)
{
    struct job job = {work, context, count,
                      .run = (int)DIVIDE_UP(PARALLEL_PART, GREATER(values, 1))};
    pthread_t helpers[MOST_THREADS];
    int threads = LESSER(DIVIDE_UP(count, job.run), openblas_get_num_threads()), started = 0;
    while (started < LESSER(threads - 1, MOST_THREADS) &&
           pthread_create(&helpers[started], NULL, take_parts, &job) == 0)
        started++;
    take_parts(&job);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    return !job.failed;
}
