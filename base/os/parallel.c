#include "base/os/parallel.h"

#include "base/core/common.h"

#include <pthread.h>
#include <stdatomic.h>

#define MOST_THREADS 64

struct job {
    void (*work)(void *context, int part);
    void *context;
    int parts;
    atomic_int next;
};

static void *take_parts(void *argument)
{
    struct job *job = argument;
    for (int part; (part = job->next++) < job->parts;)
        job->work(job->context, part);
    return NULL;
}

void parallel_run(int parts, int threads, void (*work)(void *context, int part), void *context)
{
    struct job job = {work, context, .parts = parts};
    pthread_t helpers[MOST_THREADS];
    int count = 0, wanted = LESSER(LESSER(parts, threads) - 1, MOST_THREADS);
    while (count < wanted && pthread_create(&helpers[count], NULL, take_parts, &job) == 0)
        count++;
    take_parts(&job);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
}
