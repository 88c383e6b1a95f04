#include "rtc/supervisor/supervisor.h"

#include "base/os/affinity.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "rtc/supervisor/board.h"
#include "rtc/supervisor/rounds.h"

#include <stdlib.h>
#include <unistd.h>

#define LOOK_NS (5 * NS_PER_MS) /* for new frames, while a task is on */
#define IDLE_NS (3600 * NS_PER_S)
#define EXIT_PATIENCE_NS (50 * NS_PER_MS)

/* Static, because a task that hangs outlives everything. */
static struct thread thread;
static struct rounds rounds;
static struct thread_list helpers;
static json_t *first_status;
static atomic_bool stopping, ended;

bool supervisor_check(const struct config *config, struct error *error)
{
    bool chosen[MOST_TASKS];
    return tasks_choose(config_text(config, "supervisor.tasks"), chosen, error);
}

void supervisor_note_helpers(void)
{
    affinity_list_threads(&helpers);
}

/* Not SCHED_IDLE: an update holds locks that a user's request may need. */
static void make_way(pid_t id, const cpu_set_t *cores)
{
    affinity_move_thread(id, cores);
    affinity_lower_thread(id, SCHED_BATCH);
}

/* OpenBLAS's threads do most of a task's large products. */
static void leave_the_loop_alone(void)
{
    cpu_set_t cores = affinity_spare_cores(first_status);
    make_way(gettid(), &cores);
    for (int i = 0; i < helpers.count; i++)
        if (helpers.ids[i] != getpid())
            make_way(helpers.ids[i], &cores);
}

static bool has_tasks(struct store *store)
{
    if (!store_enter(store, &(struct error){0}))
        return false;
    pthread_mutex_lock(&store->config_lock);
    bool given = config_given(store->setup->config, "supervisor.tasks");
    pthread_mutex_unlock(&store->config_lock);
    store_leave(store);
    return given;
}

static void run(void *argument)
{
    struct store *store = argument;
    struct event *news = &store->changed;
    for (uint32_t seen; seen = event_read(news), !stopping && !has_tasks(store);)
        event_wait(news, seen, clock_now_ns() + IDLE_NS);
    if (!stopping)
        leave_the_loop_alone();
    for (uint32_t seen; seen = event_read(news), !stopping;) {
        bool busy = rounds_advance(&rounds);
        event_wait(news, seen, clock_now_ns() + (busy ? LOOK_NS : IDLE_NS));
    }
    rounds_free(&rounds);
    json_decref(first_status);
    ended = true;
}

/* Libraries' destructors would take their memory from under a step, or wait for it. */
static void end_with_process(int status, void *unused)
{
    (void)unused;
    for (int64_t end_ns = clock_now_ns() + EXIT_PATIENCE_NS; !ended;) {
        if (clock_now_ns() > end_ns)
            _exit(status);
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    }
    thread_join(&thread);
}

bool supervisor_start(struct store *store, json_t *status, struct error *error)
{
    rounds.store = store;
    first_status = status;
    return thread_start(&thread, "tasks", (struct thread_wish){.core = THREAD_ANY_CORE}, run, store,
                        error);
}

void supervisor_stop(void)
{
    if (!thread.started)
        return;
    stopping = true;
    event_signal(&rounds.store->changed);
    on_exit(end_with_process, NULL);
}

void supervisor_report(json_t *status, const struct config *config)
{
    bool chosen[MOST_TASKS];
    tasks_choose(config_text(config, "supervisor.tasks"), chosen, &(struct error){0});
    board_report(status, chosen);
}
