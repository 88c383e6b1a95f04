#include "base/os/thread.h"

#include "base/core/log.h"
#include "base/os/clock.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

static int take_core(int core)
{
    if (core >= CPU_SETSIZE)
        return EINVAL;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    return pthread_setaffinity_np(pthread_self(), sizeof cores, &cores);
}

static int take_priority(int priority)
{
    struct sched_param parameters = {.sched_priority = priority};
    return pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters);
}

static void take_wishes(struct thread_report *report)
{
    struct thread_wish wish = report->wish;
    if (wish.core != THREAD_ANY_CORE)
        report->core_errno = take_core(wish.core);
    if (wish.priority > 0)
        report->priority_errno = take_priority(wish.priority);
    report->core = report->core_errno ? THREAD_ANY_CORE : wish.core;
    report->priority = report->priority_errno ? 0 : wish.priority;
    report->spins = report->core != THREAD_ANY_CORE && !wish.shared;
}

static bool would_spin(const struct thread_wish *wish)
{
    return wish->core != THREAD_ANY_CORE && !wish->shared;
}

/* Merely to sleep on its own core would not do: the other processes go there, and it would wait for
 * them. */
void thread_leave_a_core(struct thread_wish *const *wishes, int count, cpu_set_t allowed)
{
    struct thread_wish *last = NULL;
    for (int i = 0; i < count; i++)
        if (would_spin(wishes[i]) && CPU_ISSET(wishes[i]->core, &allowed)) {
            last = wishes[i];
            CPU_CLR(last->core, &allowed);
        }
    if (!last || CPU_COUNT(&allowed) > 0)
        return;
    if (would_spin(wishes[0]) && would_spin(wishes[1])) {
        log_info("core %d is left to other processes; its thread sleeps on core %d",
                 wishes[0]->core, wishes[1]->core);
        wishes[0]->core = wishes[1]->core;
        wishes[0]->shared = wishes[1]->yields = true;
    } else {
        last->shared = true;
    }
}

static void *begin(void *argument)
{
    struct thread *thread = argument;
    char name[32];
    snprintf(name, sizeof name, "aortc-%s", thread->report.name);
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_TIMERSLACK, 1); /* the default lets every sleep overrun by 50 us */
    take_wishes(&thread->report);
    atomic_store(&thread->reported, true);
    thread->run(thread->argument);
    return NULL;
}

static void warn_of_refusals(const struct thread_report *report)
{
    if (report->core_errno)
        log_warning("the %s thread did not get core %d (%s); name a core that this process may use",
                    report->name, report->wish.core, strerror(report->core_errno));
    if (report->priority_errno)
        log_warning("the %s thread did not get SCHED_FIFO priority %d (%s); raise `ulimit -r`",
                    report->name, report->wish.priority, strerror(report->priority_errno));
}

bool thread_start(struct thread *thread, const char *name, struct thread_wish wish,
                  void (*run)(void *argument), void *argument, struct error *error)
{
    *thread = (struct thread){.report.wish = wish, .run = run, .argument = argument};
    snprintf(thread->report.name, sizeof thread->report.name, "%s", name);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread->handle, NULL, begin, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return error_runtime(error, "cannot start the %s thread: %s", name, strerror(failure));

    thread->started = true;
    while (!atomic_load(&thread->reported))
        clock_sleep_until(clock_now_ns() + 100 * NS_PER_US);
    warn_of_refusals(&thread->report);
    return true;
}

void thread_join(struct thread *thread)
{
    if (thread->started)
        pthread_join(thread->handle, NULL);
    thread->started = false;
}

void thread_abandon(struct thread *thread)
{
    if (thread->started)
        pthread_detach(thread->handle);
}
