/* The files of arrays that came from memory. */
#pragma once

#include "rtc/parameters/setup.h"

/* A path that no other array has had. Nothing is written yet. */
const char *array_files_name(const struct config *config, const char *key, char path[PATH_MAX]);

bool array_files_include(const char *path); /* whether it is such a path */

/* Writes the key's file, if it is such an array and has none yet, and deletes the oldest of too
 * many. The setup is a snapshot's. */
bool array_files_write(struct setup *setup, const char *key, struct error *error);

/* The same for all that users have set. For a recording also for those of tasks, and all are then
 * made read-only, which keeps them for good. It logs the first failure. */
void array_files_write_all(struct setup *setup, bool for_recording);
