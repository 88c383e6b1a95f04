/* Runs the tasks that supervisor.tasks names, beside the loop. There is one in a process. */
#pragma once

#include "rtc/parameters/store.h"

/* Refuses a list of tasks that cannot run. */
bool supervisor_check(const struct config *config, struct error *error);

/* Comes before any device or loop has threads, so that those there are OpenBLAS's. */
void supervisor_note_helpers(void);

/* `status` is the service's, which names the loop's cores, and is taken over. */
bool supervisor_start(struct store *store, json_t *status, struct error *error);

/* Never waits. The process may then exit, even with a task that hangs. */
void supervisor_stop(void);

/* For closing: waits a while for the tasks that keys imply, and fails if one is still behind. The
 * caller has not entered the store. */
bool supervisor_await(struct error *error);

/* Adds `tasks` and `sky`. */
void supervisor_report(json_t *status, const struct config *config);
