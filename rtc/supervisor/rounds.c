#include "rtc/supervisor/rounds.h"

#include "base/core/common.h"
#include "rtc/supervisor/board.h"

static void choose_tasks(struct rounds *rounds)
{
    const struct snapshot *snapshot = rounds->snapshot;
    uint64_t chosen_at = GREATER(snapshot_changed_at(snapshot, "supervisor.tasks"), 1);
    bool chosen[MOST_TASKS];
    if (chosen_at == rounds->chosen_at)
        return;
    rounds->chosen_at = chosen_at;
    tasks_choose(config_text(snapshot->setup.config, "supervisor.tasks"), chosen,
                 &(struct error){0});
    for (int i = 0; i < MOST_TASKS; i++)
        if (!chosen[i] || !rounds->runs[i].on || rounds->runs[i].yielded) {
            rounds->runs[i] =
                (struct task_run){chosen[i], .on_since = chosen_at, .due = UINT64_MAX};
            board_clear(i);
        }
}

static bool renew_snapshot(struct rounds *rounds)
{
    if (rounds->snapshot && rounds->snapshot->revision == store_revision(rounds->store))
        return true;
    snapshot_release(rounds->snapshot);
    if ((rounds->snapshot = store_snapshot(rounds->store, &(struct error){0})))
        choose_tasks(rounds);
    return rounds->snapshot;
}

static bool is_active(const struct task_run *run)
{
    return run->on && !run->yielded;
}

static bool needs_window(const struct rounds *rounds)
{
    for (int i = 0; i < MOST_TASKS; i++)
        if (is_active(&rounds->runs[i]) && supervisor_tasks[i]->needs_frames)
            return true;
    return false;
}

/* The ring is for ring_release(). NULL once the service is stopping. */
static const struct ring *look_at_loop(struct store *store, struct loop_status *status)
{
    if (!store_enter(store, &(struct error){0}))
        return NULL;
    loop_status(store->loop, status);
    const struct ring *records = ring_hold(loop_records(store->loop));
    store_leave(store);
    return records;
}

static bool is_correcting(const struct loop_status *loop)
{
    return loop->state == STATE_CLOSED || loop->state == STATE_HOLD;
}

/* A loop that has diverged looks as if it needed more gain, so such frames must tell nothing. */
static bool stayed_well(const struct loop_status *before, const struct loop_status *now)
{
    return !now->in_doubt && now->divergence_checks == before->divergence_checks &&
           now->trips == before->trips;
}

static bool read_telemetry(struct rounds *rounds)
{
    if (needs_window(rounds))
        window_follow(&rounds->window, rounds->snapshot);
    else
        window_free(&rounds->window);
    struct loop_status before = rounds->loop;
    const struct ring *records = look_at_loop(rounds->store, &rounds->loop);
    if (!records)
        return false;
    bool correcting = is_correcting(&rounds->loop);
    if (!correcting || !stayed_well(&before, &rounds->loop) || rounds->store->player >= 0)
        window_forget(&rounds->window);
    window_read(&rounds->window, records);
    rounds->frames = ring_count(records);
    ring_release(records);
    if (!correcting || !rounds->closed_since)
        rounds->closed_since = correcting ? store_revision(rounds->store) : 0;
    return true;
}

static bool user_set_after(const struct snapshot *snapshot, const char *key, uint64_t revision)
{
    return revision && snapshot_set_by_user(snapshot, key) &&
           snapshot_changed_at(snapshot, key) > revision;
}

/* The key by which a user has taken over, or NULL. A calibration in open loop is no such thing: it
 * gives a task a new place to start from. */
static const char *find_users_key(const struct rounds *rounds, int index)
{
    const struct task *task = supervisor_tasks[index];
    const struct task_run *run = &rounds->runs[index];
    const struct snapshot *snapshot = rounds->snapshot;
    for (const char *const *key = task->writes; key && *key; key++)
        if (user_set_after(snapshot, *key, run->on_since) &&
            (user_set_after(snapshot, *key, rounds->closed_since) ||
             task_key_is_users(snapshot, *key)))
            return *key;
    for (const char *const *key = task->undoes; key && *key; key++)
        if (user_set_after(snapshot, *key, run->working_since))
            return *key;
    return NULL;
}

static bool may_step(struct rounds *rounds, int index)
{
    struct task_run *run = &rounds->runs[index];
    char reason[TASK_TEXT_BYTES];
    if (!rounds->closed_since)
        run->working_since = 0;
    const char *key = find_users_key(rounds, index);
    if (key)
        snprintf(reason, sizeof reason, "%s was set by hand; set supervisor.tasks to go on", key);
    else if (!(supervisor_tasks[index]->states & TASK_STATE(rounds->loop.state)))
        snprintf(reason, sizeof reason, "the state is %s", state_name(rounds->loop.state));
    else if (rounds->loop.in_doubt)
        snprintf(reason, sizeof reason, "the loop is in doubt");
    else
        return true;
    run->yielded = key;
    run->due = UINT64_MAX;
    board_note(index, key ? TASK_YIELDED : TASK_WAITING, reason);
    return false;
}

static bool is_due(struct rounds *rounds, int index)
{
    struct task_run *run = &rounds->runs[index];
    uint64_t next =
        rounds->frames + (uint64_t)supervisor_tasks[index]->period *
                             config_integer(rounds->snapshot->setup.config, "supervisor.period");
    bool due = run->due <= rounds->frames;
    if (run->due == UINT64_MAX)
        board_note(index, TASK_WAITING, "");
    run->due = due ? next : LESSER(run->due, next);
    return due;
}

static size_t list_read_keys(const struct task *task, const char **keys)
{
    const char *const *const lists[] = {task->reads, task->writes, task->undoes,
                                        task->needs_frames ? window_keys : NULL};
    size_t count = 0;
    keys[count++] = "supervisor.tasks";
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (int i = 0; lists[list] && i < TASK_MOST_KEYS && lists[list][i]; i++)
            keys[count++] = lists[list][i];
    return count;
}

static bool apply(struct rounds *rounds, const struct task *task, const struct task_result *result,
                  struct error *error)
{
    for (size_t i = 0; i < result->count; i++)
        if (!task_lists(task->writes, result->changes[i].key))
            return error_runtime(error, "%s is not among its keys", result->changes[i].key);
    struct loop_status now;
    const struct ring *records = look_at_loop(rounds->store, &now);
    ring_release(records);
    if (!records || !stayed_well(&rounds->loop, &now) || !(task->states & TASK_STATE(now.state)))
        return error_runtime(error, "the loop changed its state, or came into doubt, meanwhile");
    const char *read[4 * TASK_MOST_KEYS + 1];
    const struct update update = {result->changes,
                                  result->count,
                                  rounds->snapshot->revision,
                                  read,
                                  list_read_keys(task, read),
                                  .by_task = true};
    return store_update(rounds->store, &update, &(struct loop_change){0}, error);
}

static void step(struct rounds *rounds, int index)
{
    const struct task *task = supervisor_tasks[index];
    struct task_telemetry telemetry = {0};
    struct task_result result = {0};
    struct error error = {0};
    if (task->needs_frames &&
        !(telemetry.series = window_series(&rounds->window, task->needs_frames, &error))) {
        board_note(index, TASK_WAITING, error.text);
        return;
    }
    if (!rounds->runs[index].working_since)
        rounds->runs[index].working_since = rounds->snapshot->revision;
    board_begin_step(index);
    bool done = task->step(rounds->snapshot, &telemetry, &result, &error) &&
                (!result.count || apply(rounds, task, &result, &error));
    if (done)
        board_note(index, result.waits ? TASK_WAITING : TASK_RUNNING, result.text);
    else
        board_note(index, TASK_FAILED, error.text);
    board_end_step(index, done && result.count, done ? result.sky : NULL);
    task_result_free(&result);
}

/* Each task looks afresh, and so sees what the one before it has changed. */
bool rounds_advance(struct rounds *rounds)
{
    bool any = !renew_snapshot(rounds);
    for (int i = 0; i < MOST_TASKS; i++) {
        if (!is_active(&rounds->runs[i]))
            continue;
        any = true;
        if (renew_snapshot(rounds) && is_active(&rounds->runs[i]) && read_telemetry(rounds) &&
            may_step(rounds, i) && is_due(rounds, i))
            step(rounds, i);
    }
    if (!any)
        rounds_free(rounds);
    return any;
}

void rounds_free(struct rounds *rounds)
{
    window_free(&rounds->window);
    snapshot_release(rounds->snapshot);
    rounds->snapshot = NULL;
    rounds->closed_since = 0;
}
