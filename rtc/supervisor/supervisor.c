#include "rtc/supervisor/supervisor.h"

#include "base/os/affinity.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "rtc/supervisor/rounds.h"
#include "rtc/supervisor/task_status.h"

#include <stdlib.h>
#include <unistd.h>

#define LOOK_NS (4 * NS_PER_MS)  /* for new frames, while they come */
#define REST_NS (50 * NS_PER_MS) /* while the loop does not correct */
#define IDLE_NS (3600 * NS_PER_S)
#define AWAIT_NS (3 * NS_PER_S)
#define EXIT_PATIENCE_NS (50 * NS_PER_MS)

/* Static, because a task that hangs outlives everything. One thread feeds the history and wakes
 * the workers, and never runs a task. */
static struct thread history_thread;
static struct worker {
    struct thread thread;
    struct rounds rounds;
} workers[MOST_TASKS + 1];
static struct store *store;
static struct event news;
static struct thread_list helpers;
static json_t *first_status;
static atomic_bool stopping;
static atomic_int running; /* threads */

bool supervisor_check(const struct config *config, struct error *error)
{
    bool chosen[MOST_TASKS];
    return tasks_choose(config_text(config, "supervisor.tasks"), config, chosen, error);
}

void supervisor_note_helpers(void)
{
    affinity_list_threads(&helpers);
}

/* OpenBLAS's threads do most of a task's large products. */
static void lower_helpers(void)
{
    cpu_set_t cores = affinity_spare_cores(first_status);
    for (int i = 0; i < helpers.count; i++)
        if (helpers.ids[i] != getpid()) {
            affinity_move_thread(helpers.ids[i], &cores);
            affinity_lower_thread(helpers.ids[i], SCHED_BATCH);
        }
    helpers.count = 0;
}

static void work(void *argument)
{
    struct rounds *rounds = argument;
    /* Not SCHED_IDLE: an update holds locks that a user's request may need. */
    if (rounds->thread == SHARED_THREAD)
        affinity_lower_thread(gettid(), SCHED_BATCH);
    while (!stopping) {
        uint32_t looks = event_read(&news), changes = event_read(&store->changed);
        bool busy = rounds_advance(rounds);
        if (!stopping)
            event_wait(busy ? &news : &store->changed, busy ? looks : changes,
                       clock_now_ns() + IDLE_NS);
    }
    rounds_free(rounds);
    running--;
}

static void start_worker(int task)
{
    int number = rounds_thread_of(task);
    struct worker *worker = &workers[number];
    struct error error;
    if (worker->thread.started)
        return;
    worker->rounds = (struct rounds){store, .thread = number};
    running++;
    if (thread_start(&worker->thread,
                     number == SHARED_THREAD ? "tasks" : supervisor_tasks[task]->name,
                     (struct thread_wish){.core = THREAD_ANY_CORE}, work, &worker->rounds, &error))
        return;
    running--;
    task_status_note(task, TASK_FAILED, error.text);
}

/* Returns whether any task may have work. */
static bool start_workers(const struct config *config, bool chosen[MOST_TASKS])
{
    bool any = false;
    tasks_choose(config_text(config, "supervisor.tasks"), config, chosen, &(struct error){0});
    for (int i = 0; i < MOST_TASKS; i++)
        if (chosen[i]) {
            const struct task *task = supervisor_tasks[i];
            bool able = !task->check || task->check(config, &(struct error){0});
            start_worker(i);
            if (able && rounds_thread_of(i) == SHARED_THREAD)
                lower_helpers();
            any |= able;
        }
    return any;
}

struct keeping {
    struct snapshot *snapshot; /* NULL while no task has work */
    uint64_t revision;
    bool chosen[MOST_TASKS];
    struct history_look look;
};

/* Returns whether the parameters have changed. */
static bool follow_store(struct keeping *keeping)
{
    if (keeping->revision == store_revision(store))
        return false;
    snapshot_release(keeping->snapshot);
    if (!(keeping->snapshot = store_snapshot(store, &(struct error){0})))
        return true;
    keeping->revision = keeping->snapshot->revision;
    if (!start_workers(keeping->snapshot->setup.config, keeping->chosen)) {
        snapshot_release(keeping->snapshot);
        keeping->snapshot = NULL;
    }
    return true;
}

/* Returns how long it may then sleep. */
static int64_t keep(struct keeping *keeping)
{
    bool changed = follow_store(keeping);
    struct history_look before = keeping->look, *now = &keeping->look;
    struct needs needs = task_status_needs(keeping->chosen);
    history_keep_frames(needs.frames);
    if (store_enter(store, &(struct error){0})) {
        loop_set_probe(store->loop, keeping->snapshot ? needs.probe : (struct loop_probe){0});
        store_leave(store);
    }
    bool looked = keeping->snapshot && history_update(store, keeping->snapshot, now);
    if (changed || now->index != before.index || now->loop.state != before.loop.state)
        event_signal(&news);
    if (!looked)
        return IDLE_NS;
    return now->index != before.index || now->loop.state == STATE_CLOSED ? LOOK_NS : REST_NS;
}

/* The workers inherit its cores. */
static void feed_history(void *unused)
{
    (void)unused;
    struct keeping keeping = {0};
    cpu_set_t cores = affinity_spare_cores(first_status);
    affinity_move_thread(gettid(), &cores);
    for (uint32_t seen; seen = event_read(&store->changed), !stopping;) {
        int64_t sleep_ns = keep(&keeping);
        event_wait(&store->changed, seen, clock_now_ns() + sleep_ns);
    }
    snapshot_release(keeping.snapshot);
    history_keep_frames(false);
    running--;
}

/* Libraries' destructors would take their memory from under a step, or wait for it. */
static void end_with_process(int status, void *unused)
{
    (void)unused;
    int64_t end_ns = clock_now_ns() + EXIT_PATIENCE_NS;
    while (running && clock_now_ns() < end_ns)
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    bool ended = !running;
    void (*finish)(struct thread *) = ended ? thread_join : thread_abandon;
    finish(&history_thread);
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        finish(&workers[i].thread);
    if (!ended)
        _exit(status);
    json_decref(first_status);
}

bool supervisor_start(struct store *own, json_t *status, struct error *error)
{
    store = own;
    first_status = status;
    running = 1;
    return thread_start(&history_thread, "history", (struct thread_wish){.core = THREAD_ANY_CORE},
                        feed_history, NULL, error);
}

void supervisor_stop(void)
{
    if (!history_thread.started)
        return;
    stopping = true;
    event_signal(&store->changed);
    event_signal(&news);
    on_exit(end_with_process, NULL);
}

bool supervisor_await(struct error *error)
{
    int64_t end_ns = clock_now_ns() + AWAIT_NS;
    uint64_t revision = store_revision(store);
    for (int i = 0; supervisor_tasks[i]; i++) {
        pthread_mutex_lock(&store->config_lock);
        bool implied =
            supervisor_tasks[i]->implied && supervisor_tasks[i]->implied(store->setup->config);
        pthread_mutex_unlock(&store->config_lock);
        while (implied && !task_status_has_settled(i, revision, error)) {
            if (stopping || clock_now_ns() > end_ns)
                return false;
            clock_sleep_until(clock_now_ns() + LOOK_NS);
        }
    }
    return true;
}

void supervisor_report(json_t *status, const struct config *config)
{
    bool chosen[MOST_TASKS];
    tasks_choose(config_text(config, "supervisor.tasks"), config, chosen, &(struct error){0});
    task_status_report(status, chosen);
}
