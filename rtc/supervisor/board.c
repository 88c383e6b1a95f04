#include "rtc/supervisor/board.h"

#include "base/core/common.h"
#include "base/os/clock.h"

#include <math.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
    enum task_state state;
    char reason[TASK_TEXT_BYTES], last[TASK_TEXT_BYTES];
    json_int_t steps, changes;
    int64_t began_ns; /* of the step under way, or 0 */
    json_t *sky;
} entries[MOST_TASKS];

void board_clear(int task)
{
    pthread_mutex_lock(&lock);
    json_decref(entries[task].sky);
    entries[task] = (struct entry){0};
    pthread_mutex_unlock(&lock);
}

void board_note(int task, enum task_state state, const char *text)
{
    struct entry *entry = &entries[task];
    pthread_mutex_lock(&lock);
    entry->state = state;
    snprintf(state == TASK_RUNNING ? entry->last : entry->reason, TASK_TEXT_BYTES, "%.255s", text);
    pthread_mutex_unlock(&lock);
}

void board_begin_step(int task)
{
    pthread_mutex_lock(&lock);
    entries[task].began_ns = clock_now_ns();
    pthread_mutex_unlock(&lock);
}

void board_end_step(int task, bool changed, json_t *sky)
{
    struct entry *entry = &entries[task];
    pthread_mutex_lock(&lock);
    entry->began_ns = 0;
    entry->steps++;
    entry->changes += changed;
    if (sky) {
        json_decref(entry->sky);
        entry->sky = json_deep_copy(sky);
    }
    pthread_mutex_unlock(&lock);
}

static json_t *report_entry(const struct entry *entry)
{
    static const char *const states[] = {"waiting", "running", "failed", "yielded"};
    const char *reason = *entry->reason ? entry->reason : "its next round has not come";
    double busy_s = entry->began_ns ? (double)(clock_now_ns() - entry->began_ns) / NS_PER_S : NAN;
    return json_pack("{sssososIsIso}", "state", states[entry->state], "reason",
                     json_from_text(entry->state == TASK_RUNNING ? NULL : reason), "last",
                     json_from_text(*entry->last ? entry->last : NULL), "steps", entry->steps,
                     "changes", entry->changes, "busy_s", json_from_number(busy_s));
}

void board_report(json_t *status, const bool chosen[MOST_TASKS])
{
    static const char *const fields[] = {"r0_m",         "seeing_arcsec", "wind_m_s",
                                         "strehl",       "residual_nm",   "optical_gain",
                                         "registration", "vibrations_hz", "layers"};
    json_t *tasks = json_object(), *sky = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_object_set_new(sky, fields[i], json_null());
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MOST_TASKS; i++)
        if (chosen[i]) {
            json_object_set_new(tasks, supervisor_tasks[i]->name, report_entry(&entries[i]));
            json_object_update_new(sky, json_deep_copy(entries[i].sky));
        }
    pthread_mutex_unlock(&lock);
    json_object_set_new(status, "tasks", tasks);
    json_object_set_new(status, "sky", sky);
}
