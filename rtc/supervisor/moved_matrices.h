/* Makes the matrices for mirrors that have moved, for all tasks. It starts from the last control
 * matrix that it did not make itself, a user's or another task's, so its errors never add up. */
#pragma once

#include "rtc/supervisor/task.h"
#include "rtc/supervisor/task_model.h"

/* Those that it changes; the list ends with NULL. */
extern const char *const moved_matrices_keys[];

/* `model` is the snapshot's, from task_model(). Any thread may call it. */
bool moved_matrices_make(struct task_result *result, struct snapshot *snapshot,
                         const struct system_model *model, const struct placement *placement,
                         struct error *error);
