/* The system's model for the tasks. It is fitted to the calibration's interaction matrix once for
 * all of them, and any thread may ask for it. */
#pragma once

#include "rtc/parameters/snapshot.h"
#include "rtc/supervisor/placement.h"

/* With the registration that is in force in the snapshot. `needs` are model_check()'s. NULL if it
 * fails, with ERROR_INPUT where something is missing. */
struct system_model *task_model(struct snapshot *snapshot, unsigned needs, struct error *error);
void task_model_release(struct system_model *model); /* takes NULL */

/* Changes with the fit, but not with the registration. */
uint64_t task_model_stamp(const struct system_model *model);

/* That which is in force, for a model from task_model(). */
struct placement task_model_placement(const struct system_model *model);

/* Makes the interaction matrix for another placement. A snapshot that has it gives that one. */
bool task_model_interaction(struct array *interaction, struct snapshot *snapshot,
                            const struct system_model *model, const struct placement *placement,
                            struct error *error);

/* For a task's `check`: whether the keys would give those needs, without any fit. */
bool task_model_check(const struct config *config, unsigned needs, struct error *error);
