/* What the status tells of the tasks and the sky. Any ordinary thread may use it; no step is ever
 * waited for. */
#pragma once

#include "rtc/supervisor/tasks.h"

enum task_state { TASK_WAITING, TASK_RUNNING, TASK_FAILED, TASK_YIELDED };

/* Tasks are given by their place in the table. */
void board_clear(int task);
void board_note(int task, enum task_state state, const char *text);
void board_begin_step(int task);
void board_end_step(int task, bool changed, json_t *sky); /* which is copied, or NULL */

/* Adds `tasks` and `sky` to a status. */
void board_report(json_t *status, const bool chosen[MOST_TASKS]);
