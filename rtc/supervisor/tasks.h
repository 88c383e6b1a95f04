/* The tasks that there are, and those of them that supervisor.tasks names. */
#pragma once

#include "rtc/supervisor/task.h"

#define MOST_TASKS 16

/* In the order in which they step. NULL beyond the last. */
extern const struct task *const supervisor_tasks[MOST_TASKS + 1];

/* Reads a value of that key, which may be NULL. Refuses two tasks that write one key. Without a
 * configuration, `all` is those that suit any. */
bool tasks_choose(const char *list, const struct config *config, bool chosen[MOST_TASKS],
                  struct error *error);
