#include "rtc/supervisor/rounds.h"

#include "rtc/supervisor/task_status.h"

static void restart(struct rounds *rounds, int index, bool on)
{
    struct task_run *run = &rounds->runs[index];
    step_drop_state(run, index);
    trial_end(&run->trial);
    *run = (struct task_run){.on = on};
    task_status_clear(index);
}

/* What `all` stands for may change with any key. */
static void choose_tasks(struct rounds *rounds)
{
    const struct config *config = rounds->snapshot->setup.config;
    uint64_t chosen_at = GREATER(snapshot_changed_at(rounds->snapshot, "supervisor.tasks"), 1);
    bool chosen[MOST_TASKS];
    tasks_choose(config_text(config, "supervisor.tasks"), config, chosen, &(struct error){0});
    for (int i = 0; supervisor_tasks[i]; i++) {
        struct task_run *run = &rounds->runs[i];
        if (rounds_thread_of(i) == rounds->thread &&
            (chosen[i] != run->on || (run->yielded && chosen_at != rounds->chosen_at))) {
            restart(rounds, i, chosen[i]);
            run->on_since = supervisor_tasks[i]->implied ? rounds->snapshot->revision : chosen_at;
        }
    }
    rounds->chosen_at = chosen_at;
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

static bool look_at_loop(struct rounds *rounds)
{
    if (!history_update(rounds->store, rounds->snapshot, &rounds->look))
        return false;
    enum state state = rounds->look.loop.state;
    bool correcting = state == STATE_CLOSED || state == STATE_HOLD;
    if (!correcting || !rounds->closed_since)
        rounds->closed_since = correcting ? store_revision(rounds->store) : 0;
    return true;
}

/* The key by which a user has taken over, or NULL. A calibration in open loop is no such thing: it
 * gives a task a new place to start from. */
static const char *find_users_key(const struct rounds *rounds, int index)
{
    const struct task *task = supervisor_tasks[index];
    const struct task_run *run = &rounds->runs[index];
    const struct snapshot *snapshot = rounds->snapshot;
    for (const char *const *key = task->writes; key && *key; key++)
        if (task_user_has_set(snapshot, *key, run->on_since) &&
            (task_user_has_set(snapshot, *key, rounds->closed_since) ||
             task_key_is_users(snapshot, *key)))
            return *key;
    return task_users_change(snapshot, task->undoes, run->working_since);
}

static bool can_have_frames(const struct task *task, const struct config *config,
                            struct error *error)
{
    return (!task->needs_frames || window_check(config, error)) &&
           (!(task->needs_frames || task->raw_frames) || history_check(config, error));
}

static bool suits_loop(const struct task *task, const struct loop_status *loop, struct error *error)
{
    if (!(task->states & TASK_STATE(loop->state)))
        return error_runtime(error, "the state is %s", state_name(loop->state));
    return !loop->in_doubt || task->works_in_doubt || error_runtime(error, "the loop is in doubt");
}

/* The sky and the optics go on changing while the loop does not correct. */
static void mind_breaks(struct rounds *rounds, int index)
{
    const struct task *task = supervisor_tasks[index];
    struct task_run *run = &rounds->runs[index];
    const struct history_look *look = &rounds->look;
    bool holds = look->loop.state == STATE_HOLD;
    bool surges = task->is_wary && !holds && trial_sees_surge(look);
    if (!rounds->closed_since)
        run->working_since = 0;
    if (!rounds->closed_since || surges || (holds && task->is_wary))
        step_withdraw(rounds, index);
    if (surges)
        run->due = UINT64_MAX;
    if (holds && task->after_hold) {
        run->due = look->index + task->after_hold;
        run->fresh = look->end;
    }
}

static bool may_step(struct rounds *rounds, int index)
{
    const struct task *task = supervisor_tasks[index];
    struct task_run *run = &rounds->runs[index];
    const struct config *config = rounds->snapshot->setup.config;
    struct error why, lack;
    mind_breaks(rounds, index);
    const char *key = find_users_key(rounds, index);
    bool has_keys = !task->check || task->check(config, &lack);
    bool able = !key && has_keys && can_have_frames(task, config, &lack);
    task_status_need_frames(index, able && (task->needs_frames || task->raw_frames ||
                                            (task->writes && !task->keeps_changes)));
    bool suited = suits_loop(task, &rounds->look.loop, &why);
    if (able && suited) {
        task_status_resume(index);
        return true;
    }
    if (key)
        error_format(&why, ERROR_INPUT, "%s was set by hand; set supervisor.tasks to go on", key);
    run->yielded = key;
    if (!able || !rounds->closed_since) {
        task_status_need_probe(index, (struct loop_probe){0});
        run->due = 0;
    }
    task_status_hold_up(index, key ? TASK_YIELDED : TASK_WAITING,
                        key || (has_keys && !suited) ? why.text : lack.text);
    return false;
}

/* A task rests for longer each time that its change is taken back. One that works in several states
 * steps as soon as the state changes, so that its figures go and come back with the closed loop. */
static bool is_due(struct rounds *rounds, int index)
{
    const struct task *task = supervisor_tasks[index];
    struct task_run *run = &rounds->runs[index];
    uint64_t round = config_integer(rounds->snapshot->setup.config, "supervisor.period");
    uint64_t period = task->period_frames ? (uint64_t)task->period_frames : task->period * round;
    uint64_t now = rounds->look.index, next = now + (period << run->setbacks);
    enum state state = rounds->look.loop.state;
    bool due = ((run->due <= now || run->due_in != state) && !trial_is_early(&run->trial)) ||
               (task->implied && run->state_since != rounds->snapshot->revision);
    run->due_in = state;
    run->due = due ? next : LESSER(run->due, next);
    return due;
}

/* Each task looks afresh, and so sees what the one before it has changed. */
bool rounds_advance(struct rounds *rounds)
{
    bool any = !renew_snapshot(rounds), projects = false;
    for (int i = 0; i < MOST_TASKS; i++) {
        if (!is_active(&rounds->runs[i]) || !renew_snapshot(rounds) || !look_at_loop(rounds))
            continue;
        for (int j = 0; j < MOST_TASKS; j++)
            if (rounds->runs[j].trial.before)
                step_review(rounds, j);
        if (renew_snapshot(rounds) && is_active(&rounds->runs[i]) && may_step(rounds, i) &&
            is_due(rounds, i))
            step_task(rounds, i);
    }
    for (int i = 0; i < MOST_TASKS; i++) {
        any |= is_active(&rounds->runs[i]);
        projects |= is_active(&rounds->runs[i]) && supervisor_tasks[i]->needs_frames;
        if (rounds->runs[i].yielded)
            trial_end(&rounds->runs[i].trial);
    }
    if (!projects)
        window_free(&rounds->window);
    if (!any) {
        snapshot_release(rounds->snapshot);
        rounds->snapshot = NULL;
        rounds->closed_since = 0;
    }
    return any;
}

void rounds_free(struct rounds *rounds)
{
    for (int i = 0; supervisor_tasks[i]; i++)
        if (rounds_thread_of(i) == rounds->thread)
            restart(rounds, i, false);
    window_free(&rounds->window);
    snapshot_release(rounds->snapshot);
}
