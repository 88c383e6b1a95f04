/* One run of the aortc program on the page's behalf, with its progress and its result. */
#pragma once

#include "base/os/thread.h"
#include "tools/web/folder.h"

/* It begins as zeros with JOB_READY. Any thread may call these. */
struct job {
    pthread_mutex_t lock;
    struct thread follower;
    pid_t child;  /* or 0 while none runs */
    FILE *errors; /* the child's standard error */
    int output;   /* a file that takes its standard output */
    int leash;    /* the far end of its standard input, whose closing interrupts it */
    struct folder folder;
    json_t *report; /* NULL before the first run */
    atomic_uint changes;
};

#define JOB_READY                                                                                  \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

/* `arguments` is a list of texts, which no shell sees. The child works in the folder. */
bool job_start(struct job *job, const char *task, const json_t *arguments,
               const struct folder *folder, struct error *error);

/* Interrupts it once, as Ctrl-C would, or with `force` kills it. */
void job_cancel(struct job *job, bool force);

/* A copy for the caller to release, or NULL. */
json_t *job_report(struct job *job);

/* Cancels it and waits. */
void job_close(struct job *job);
