/* What the tasks tell the status and each other. Any ordinary thread may use it; no step is ever
 * waited for. */
#pragma once

#include "rtc/supervisor/tasks.h"

enum task_state { TASK_WAITING, TASK_RUNNING, TASK_FAILED, TASK_YIELDED };

/* Tasks are given by their place in the table. */
void board_clear(int task);
void board_note(int task, enum task_state state, const char *text);
void board_hold_up(int task, enum task_state state, const char *reason); /* until it resumes */
void board_set_busy(int task, bool busy);
void board_count_step(int task, bool changed, json_t *sky); /* which is copied, or NULL */
void board_forget_sky(int task);
void board_settle(int task, uint64_t revision);
bool board_has_settled(int task, uint64_t revision, struct error *error); /* or has yielded */
void board_take_back(int task);
void board_withdraw(int task, const char *key);

/* What has stood in the task's way has gone, so its last step's outcome shows again. */
void board_resume(int task);

/* What a task needs, and whether any does. */
void board_need_frames(int task, bool needed);
void board_need_probe(int task, struct loop_probe probe);

struct needs {
    bool frames;
    struct loop_probe probe; /* the largest */
};

struct needs board_needs(const bool chosen[MOST_TASKS]);

/* The status's `sky`, for the caller to release. */
json_t *board_sky(void);

/* Adds `tasks` and `sky` to a status. */
void board_report(json_t *status, const bool chosen[MOST_TASKS]);
