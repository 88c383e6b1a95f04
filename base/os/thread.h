/* Real-time threads: what was asked for, and what the system gave. */
#pragma once

#include "base/core/error.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define THREAD_ANY_CORE (-1)

struct thread_wish {
    int core;     /* or THREAD_ANY_CORE */
    int priority; /* SCHED_FIFO, 1 to 99; 0 for ordinary scheduling */
    bool shared;  /* another of our threads has the same core, so this one must not spin */
    bool yields;  /* one that sleeps has the same core, and gets it whenever this one is idle */
};

struct thread_report {
    char name[16];
    struct thread_wish wish;
    int core;                       /* as obtained, or THREAD_ANY_CORE */
    int priority;                   /* as obtained, or 0 */
    int core_errno, priority_errno; /* why not */
    bool spins;                     /* it has a core of its own; otherwise it sleeps to wait */
};

struct thread {
    struct thread_report report; /* final before `run` begins and before thread_start returns */
    pthread_t handle;
    bool started;
    atomic_bool reported;
    void (*run)(void *argument);
    void *argument;
};

/* If these would spin on every allowed core, the first joins the second on its core, and sleeps
 * there. Unless both would spin, the last that would does not. */
void thread_leave_a_core(struct thread_wish *const *wishes, int count, cpu_set_t allowed);

/* A refused core or priority is logged as a warning and is no failure. The thread takes no
 * signals. Its name is "aortc-" and `name`. */
bool thread_start(struct thread *thread, const char *name, struct thread_wish wish,
                  void (*run)(void *argument), void *argument, struct error *error);

/* These do nothing for a zeroed thread that was never started. */
void thread_join(struct thread *thread);
void thread_abandon(struct thread *thread); /* nobody will wait for it */
