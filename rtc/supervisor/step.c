/* One step of a task: what it is given, and what becomes of its changes. */
#include "rtc/supervisor/rounds.h"
#include "rtc/supervisor/task_status.h"

#include <stdlib.h>

#define MOST_SETBACKS 5
#define MOST_RETRIES 2
#define RETRY_FRAMES 50 /* for a task that lacks frames, or its probe */

void step_drop_state(struct task_run *run, int index)
{
    if (run->state && supervisor_tasks[index]->release)
        supervisor_tasks[index]->release(run->state);
    free(run->state);
    run->state = NULL;
}

static bool has_new_boxes(const struct snapshot *snapshot, uint64_t revision)
{
    const struct config *config = snapshot->setup.config;
    FOR_EACH_PARAMETER (id, config)
        if (id.kind == PARAMETER_BOXES &&
            snapshot_changed_at(snapshot, parameter_key(config, id).text) > revision)
            return true;
    return false;
}

static bool renew_state(struct rounds *rounds, int index, struct error *error)
{
    const struct task *task = supervisor_tasks[index];
    struct task_run *run = &rounds->runs[index];
    if (run->state && (has_new_boxes(rounds->snapshot, run->state_since) ||
                       task_users_change(rounds->snapshot, task->basis, run->state_since))) {
        step_drop_state(run, index);
        task_status_forget_sky(index);
    }
    run->state_since = rounds->snapshot->revision;
    if (!run->state && task->state_bytes && !(run->state = calloc(1, task->state_bytes)))
        return error_no_memory(error);
    return true;
}

static bool gather(struct rounds *rounds, int index, struct task_input *input,
                   struct frames *frames, struct error *error)
{
    const struct task *task = supervisor_tasks[index];
    struct task_run *run = &rounds->runs[index];
    struct snapshot *snapshot = rounds->snapshot;
    const struct history_look *look = &rounds->look;
    double rate_hz = config_number(snapshot->setup.config, "control.frame_rate");
    *input = (struct task_input){snapshot,
                                 .frames = task->raw_frames ? frames : NULL,
                                 .loop = &look->loop,
                                 .index = look->index,
                                 .rate_hz = rate_hz > 0 ? rate_hz : look->rate_hz,
                                 .taken_back = run->taken_back};
    if ((task->raw_frames &&
         !history_copy(frames, &snapshot->setup, look, task->raw_frames, run->fresh, error)) ||
        (task->needs_frames && !(input->series = window_series(&rounds->window, snapshot, look,
                                                               task->needs_frames, error))) ||
        !renew_state(rounds, index, error))
        return false;
    input->state = run->state;
    input->sky = task_status_sky();
    run->fresh = look->end;
    run->taken_back = false;
    return true;
}

static size_t list_read_keys(const struct task *task, const char **keys)
{
    const char *const *const lists[] = {task->reads, task->writes, task->undoes, task->basis,
                                        task->needs_frames ? window_keys : NULL};
    size_t count = 0;
    keys[count++] = "supervisor.tasks";
    keys[count++] = "control.gain"; /* for the stability test */
    keys[count++] = "control.leak";
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (int i = 0; lists[list] && i < TASK_MOST_KEYS && lists[list][i]; i++)
            keys[count++] = lists[list][i];
    return count;
}

/* A loop that has diverged looks as if it needed more gain, so such frames must change nothing. */
static bool stayed_well(const struct task *task, const struct loop_status *before,
                        const struct loop_status *now)
{
    return task->states & TASK_STATE(now->state) && now->trips == before->trips &&
           (task->works_in_doubt ||
            (!now->in_doubt && now->divergence_checks == before->divergence_checks));
}

static bool apply(struct rounds *rounds, int index, const struct task_result *result,
                  struct error *error)
{
    const struct task *task = supervisor_tasks[index];
    for (size_t i = 0; i < result->count; i++)
        if (!task_lists(task->writes, result->changes[i].key))
            return error_runtime(error, "%s is not among its keys", result->changes[i].key);
    struct history_look now;
    if (!history_update(rounds->store, rounds->snapshot, &now) ||
        !stayed_well(task, &rounds->look.loop, &now.loop))
        return error_runtime(error, "the loop changed its state, or came into doubt, meanwhile");
    const char *read[5 * TASK_MOST_KEYS + 3];
    uint64_t revision, unchanged = now.end;
    const struct update update = {result->changes,
                                  result->count,
                                  rounds->snapshot->revision,
                                  read,
                                  list_read_keys(task, read),
                                  .by_task = true,
                                  .revision = &revision};
    if (!store_update(rounds->store, &update, &(struct loop_change){0}, error))
        return false;
    if (!task->keeps_changes && history_update(rounds->store, rounds->snapshot, &now))
        trial_begin(&rounds->runs[index].trial, task, result, rounds->snapshot, revision, unchanged,
                    &now);
    return true;
}

static void retry_soon(struct rounds *rounds, int index)
{
    rounds->runs[index].due = LESSER(rounds->runs[index].due, rounds->look.index + RETRY_FRAMES);
}

static bool ask_for_probe(struct rounds *rounds, int index, bool wanted, struct error *error)
{
    struct loop_probe probe = {0};
    bool chosen = !wanted || probe_size_choose(&probe, &rounds->probe_scale, rounds->snapshot,
                                               &rounds->look, error);
    if (!chosen)
        retry_soon(rounds, index);
    task_status_need_probe(index, probe);
    return chosen;
}

/* What has moved may still be moving, so the task looks again after half its period. */
static void chase(struct rounds *rounds, int index)
{
    struct task_run *run = &rounds->runs[index];
    if (!run->setbacks)
        run->due = rounds->look.index + (run->due - rounds->look.index) / 2;
}

static void run_step(struct rounds *rounds, int index, const struct task_input *input)
{
    struct task_run *run = &rounds->runs[index];
    struct task_result result = {0};
    struct error error = {0};
    if (!run->working_since)
        run->working_since = rounds->snapshot->revision;
    bool was_on_trial = run->trial.before;
    bool stepped = supervisor_tasks[index]->step(input, &result, &error);
    bool done = stepped && (!result.count || apply(rounds, index, &result, &error));
    run->taken_back = stepped && !done;
    if (done && result.count && supervisor_tasks[index]->chases) {
        run->retries = was_on_trial ? 0 : run->retries;
        chase(rounds, index);
    }
    if (done)
        task_status_settle(index, rounds->snapshot->revision);
    struct error lack;
    bool probed = ask_for_probe(rounds, index, result.probe, &lack);
    bool waits = !probed || (done ? result.waits : !stepped && error.kind == ERROR_INPUT);
    enum task_state state = waits ? TASK_WAITING : done ? TASK_RUNNING : TASK_FAILED;
    const char *text = !probed ? lack.text : done ? result.text : error.text;
    task_status_end_step(index, state, text, done && result.count, done ? result.sky : NULL);
    task_result_free(&result);
}

void step_task(struct rounds *rounds, int index)
{
    struct task_input input;
    struct frames frames = {0};
    struct error error = {0};
    task_status_set_busy(index, true);
    if (gather(rounds, index, &input, &frames, &error)) {
        run_step(rounds, index, &input);
    } else {
        task_status_note(index, error.kind == ERROR_INPUT ? TASK_WAITING : TASK_FAILED, error.text);
        if (error.kind == ERROR_INPUT && rounds->window.series.model)
            retry_soon(rounds, index);
    }
    json_decref(input.sky);
    frames_free(&frames);
    task_status_set_busy(index, false);
}

/* A drift that goes on makes the loop worse too, and then a rest would lose it. */
static void set_back(struct task_run *run, const struct task *task)
{
    bool retries = task->chases && run->retries < MOST_RETRIES;
    run->retries += retries;
    run->setbacks = LESSER(run->setbacks + !retries, MOST_SETBACKS);
    run->due = retries ? 0 : UINT64_MAX;
    run->taken_back = true;
}

void step_review(struct rounds *rounds, int index)
{
    struct task_run *run = &rounds->runs[index];
    enum verdict verdict = trial_judge(&run->trial, &rounds->look);
    if (verdict == VERDICT_NOT_YET)
        return;
    struct error error;
    if (verdict == VERDICT_KEEP) {
        run->setbacks = run->retries = 0;
    } else if (trial_take_back(&run->trial, rounds->store, &error)) {
        set_back(run, supervisor_tasks[index]);
        task_status_take_back(index);
    } else {
        error_format_prefix(&error, "its last change cannot be taken back: ");
        task_status_note(index, TASK_FAILED, error.text);
    }
    trial_end(&run->trial);
}

void step_withdraw(struct rounds *rounds, int index)
{
    const char *key = supervisor_tasks[index]->withdraws;
    const struct config *config = rounds->snapshot->setup.config;
    const struct update update = {&(struct change){key, .text = ""}, 1, rounds->snapshot->revision,
                                  .by_task = true};
    if (key && config_text(config, key) && config_stamp(config, key).by_task &&
        store_update(rounds->store, &update, &(struct loop_change){0}, &(struct error){0})) {
        trial_end(&rounds->runs[index].trial);
        task_status_withdraw(index, key);
    }
}
