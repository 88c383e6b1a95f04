/* What the tasks tell the status and each other. Any ordinary thread may use it; no step is ever
 * waited for. */
#pragma once

#include "rtc/supervisor/tasks.h"

enum task_state { TASK_WAITING, TASK_RUNNING, TASK_FAILED, TASK_YIELDED };

/* Tasks are given by their place in the table. */
void task_status_clear(int task);
void task_status_note(int task, enum task_state state, const char *text);
void task_status_hold_up(int task, enum task_state state,
                         const char *reason); /* until it resumes */
void task_status_set_busy(int task, bool busy);

/* A status shows all of this, or none. `sky` is copied, and may be NULL. */
void task_status_end_step(int task, enum task_state state, const char *text, bool changed,
                          json_t *sky);

void task_status_forget_sky(int task);
void task_status_settle(int task, uint64_t revision);
bool task_status_has_settled(int task, uint64_t revision, struct error *error); /* or has yielded */
void task_status_take_back(int task);
void task_status_withdraw(int task, const char *key);

/* What has stood in the task's way has gone, so its last step's outcome shows again. */
void task_status_resume(int task);

/* What a task needs, and whether any does. */
void task_status_need_frames(int task, bool needed);
void task_status_need_probe(int task, struct loop_probe probe);

struct needs {
    bool frames;
    struct loop_probe probe; /* the largest */
};

struct needs task_status_needs(const bool chosen[MOST_TASKS]);

/* The status's `sky`, for the caller to release. */
json_t *task_status_sky(void);

/* Adds `tasks` and `sky` to a status. */
void task_status_report(json_t *status, const bool chosen[MOST_TASKS]);
