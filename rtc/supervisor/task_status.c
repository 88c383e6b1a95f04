#include "rtc/supervisor/task_status.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/telemetry/event_log.h"

#include <math.h>

/* A task may change something in every round, which would drown all else in the log. */
#define BETWEEN_EVENTS_NS (30 * NS_PER_S)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
    struct outcome {
        enum task_state state;
        char reason[TASK_TEXT_BYTES];
    } of_step, of_hindrance;
    bool held_up, needs_frames;
    struct loop_probe probe;
    char last[TASK_TEXT_BYTES];
    json_int_t steps, changes, taken_back;
    uint64_t settled; /* the revision on which its last good step rested */
    int64_t began_ns; /* of the step under way, or 0 */
    int64_t worked_ns;
    json_t *sky;
    char last_change[TASK_TEXT_BYTES];
    json_int_t changes_logged;
    int64_t next_change_ns, next_failure_ns; /* when the log may hear of another */
} entries[MOST_TASKS];

void task_status_clear(int task)
{
    pthread_mutex_lock(&lock);
    json_decref(entries[task].sky);
    entries[task] = (struct entry){0};
    pthread_mutex_unlock(&lock);
}

static void log_task(int task, enum log_level level, const char *what, const char *text)
{
    char by[EVENT_BY_BYTES];
    snprintf(by, sizeof by, "the task %s", supervisor_tasks[task]->name);
    event_log_add(level, "supervisor", by, "%s: %s", what, text);
}

static bool is_due(int64_t *next_ns)
{
    bool due = clock_now_ns() >= *next_ns;
    if (due)
        *next_ns = clock_now_ns() + BETWEEN_EVENTS_NS;
    return due;
}

/* Locked, like the next two. */
static void log_changes(int task, bool changed)
{
    struct entry *entry = &entries[task];
    if (changed)
        snprintf(entry->last_change, TASK_TEXT_BYTES, "%s",
                 entry->of_step.state == TASK_RUNNING ? entry->last : entry->of_step.reason);
    json_int_t count = entry->changes - entry->changes_logged;
    if (!count || !is_due(&entry->next_change_ns))
        return;
    char what[64];
    snprintf(what, sizeof what, "%" JSON_INTEGER_FORMAT " changes, the last", count);
    log_task(task, LOG_LEVEL_INFO, count > 1 ? what : "a change", entry->last_change);
    entry->changes_logged = entry->changes;
}

static void log_outcome(int task, enum task_state before, enum task_state now, const char *text)
{
    if (now == TASK_YIELDED && before != now)
        log_task(task, LOG_LEVEL_INFO, "it gives way", text);
    if (now == TASK_FAILED && before != now && is_due(&entries[task].next_failure_ns))
        log_task(task, LOG_LEVEL_WARNING, "a step failed", text);
}

static void note(int task, enum task_state state, const char *text)
{
    struct entry *entry = &entries[task];
    log_outcome(task, entry->of_step.state, state, text);
    entry->of_step.state = state;
    snprintf(state == TASK_RUNNING ? entry->last : entry->of_step.reason, TASK_TEXT_BYTES, "%.255s",
             text);
}

void task_status_note(int task, enum task_state state, const char *text)
{
    pthread_mutex_lock(&lock);
    note(task, state, text);
    pthread_mutex_unlock(&lock);
}

void task_status_hold_up(int task, enum task_state state, const char *reason)
{
    struct entry *entry = &entries[task];
    pthread_mutex_lock(&lock);
    log_outcome(task, entry->of_hindrance.state, state, reason);
    entry->held_up = true;
    entry->of_hindrance.state = state;
    snprintf(entry->of_hindrance.reason, TASK_TEXT_BYTES, "%.255s", reason);
    pthread_mutex_unlock(&lock);
}

static void set_flag(bool *flag, bool value)
{
    pthread_mutex_lock(&lock);
    *flag = value;
    pthread_mutex_unlock(&lock);
}

void task_status_resume(int task)
{
    set_flag(&entries[task].held_up, false);
}

void task_status_need_frames(int task, bool needed)
{
    set_flag(&entries[task].needs_frames, needed);
}

void task_status_need_probe(int task, struct loop_probe probe)
{
    pthread_mutex_lock(&lock);
    entries[task].probe = probe;
    pthread_mutex_unlock(&lock);
}

struct needs task_status_needs(const bool chosen[MOST_TASKS])
{
    struct needs needs = {0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MOST_TASKS; i++) {
        needs.frames |= chosen[i] && entries[i].needs_frames;
        if (chosen[i] && entries[i].probe.size > needs.probe.size)
            needs.probe = entries[i].probe;
    }
    pthread_mutex_unlock(&lock);
    return needs;
}

void task_status_forget_sky(int task)
{
    pthread_mutex_lock(&lock);
    json_decref(entries[task].sky);
    entries[task].sky = NULL;
    pthread_mutex_unlock(&lock);
}

void task_status_take_back(int task)
{
    pthread_mutex_lock(&lock);
    note(task, TASK_WAITING, "the loop was worse after its last change, which is taken back");
    entries[task].taken_back++;
    log_task(task, LOG_LEVEL_WARNING, "a change is taken back", "the loop was worse after it");
    pthread_mutex_unlock(&lock);
}

void task_status_withdraw(int task, const char *key)
{
    char text[TASK_TEXT_BYTES];
    snprintf(text, sizeof text, "it has taken %s away, until the loop is closed and calm", key);
    task_status_note(task, TASK_WAITING, text);
    task_status_forget_sky(task);
}

void task_status_set_busy(int task, bool busy)
{
    struct entry *entry = &entries[task];
    int64_t now_ns = clock_now_ns();
    pthread_mutex_lock(&lock);
    entry->worked_ns += entry->began_ns ? now_ns - entry->began_ns : 0;
    entry->began_ns = busy ? now_ns : 0;
    pthread_mutex_unlock(&lock);
}

void task_status_end_step(int task, enum task_state state, const char *text, bool changed,
                          json_t *sky)
{
    struct entry *entry = &entries[task];
    pthread_mutex_lock(&lock);
    note(task, state, text);
    entry->steps++;
    entry->changes += changed;
    log_changes(task, changed);
    if (sky) {
        json_decref(entry->sky);
        entry->sky = json_deep_copy(sky);
    }
    pthread_mutex_unlock(&lock);
}

void task_status_settle(int task, uint64_t revision)
{
    pthread_mutex_lock(&lock);
    entries[task].settled = revision;
    pthread_mutex_unlock(&lock);
}

static const struct outcome *outcome_of(const struct entry *entry)
{
    return entry->held_up ? &entry->of_hindrance : &entry->of_step;
}

bool task_status_has_settled(int task, uint64_t revision, struct error *error)
{
    pthread_mutex_lock(&lock);
    const struct outcome *outcome = outcome_of(&entries[task]);
    bool settled = entries[task].settled >= revision || outcome->state == TASK_YIELDED ||
                   error_runtime(error, "the task %s has yet to follow its key: %s",
                                 supervisor_tasks[task]->name,
                                 entries[task].began_ns || outcome->state == TASK_RUNNING
                                     ? "it is at work; try again"
                                     : outcome->reason);
    pthread_mutex_unlock(&lock);
    return settled;
}

static json_t *report_entry(const struct entry *entry)
{
    static const char *const states[] = {"waiting", "running", "failed", "yielded"};
    const struct outcome *outcome = outcome_of(entry);
    const char *reason = *outcome->reason ? outcome->reason : "its next round has not come";
    double busy_s = entry->began_ns ? (double)(clock_now_ns() - entry->began_ns) / NS_PER_S : NAN;
    return json_pack("{sssososIsIsIsfso}", "state", states[outcome->state], "reason",
                     json_from_text(outcome->state == TASK_RUNNING ? NULL : reason), "last",
                     json_from_text(*entry->last ? entry->last : NULL), "steps", entry->steps,
                     "changes", entry->changes, "taken_back", entry->taken_back, "worked_s",
                     (double)entry->worked_ns / NS_PER_S, "busy_s", json_from_number(busy_s));
}

/* Locked. Of the tasks that are chosen, or with NULL of all that are on. */
static json_t *report_sky(const bool *chosen)
{
    static const char *const fields[] = {"r0_m",         "seeing_arcsec", "wind_m_s",
                                         "strehl",       "residual_nm",   "optical_gain",
                                         "registration", "vibrations_hz", "layers"};
    json_t *sky = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_object_set_new(sky, fields[i], json_null());
    for (int i = 0; i < MOST_TASKS; i++)
        if (!chosen || chosen[i])
            json_object_update_new(sky, json_deep_copy(entries[i].sky));
    return sky;
}

json_t *task_status_sky(void)
{
    pthread_mutex_lock(&lock);
    json_t *sky = report_sky(NULL);
    pthread_mutex_unlock(&lock);
    return sky;
}

void task_status_report(json_t *status, const bool chosen[MOST_TASKS])
{
    json_t *tasks = json_object();
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MOST_TASKS; i++)
        if (chosen[i])
            json_object_set_new(tasks, supervisor_tasks[i]->name, report_entry(&entries[i]));
    json_object_set_new(status, "tasks", tasks);
    json_object_set_new(status, "sky", report_sky(chosen));
    pthread_mutex_unlock(&lock);
}
