/* What the page may have the aortc program do: calibrate, record, and choose a set. */
#pragma once

#include "tools/web/folder.h"

/* One task of each runs at a time. */
enum job_group { GROUP_CALIBRATE, GROUP_RECORD, GROUP_SETS, GROUPS };
extern const char *const job_group_names[GROUPS];

/* GROUPS for an unknown name. */
enum job_group job_find_group(const char *name);

/* Each task's name, group, help and options, for the caller to release. Those of a calibration are
 * the very ones of its command line. */
json_t *job_table_describe(void);

const json_t *job_table_find(const json_t *tasks, const char *name, struct error *error);

/* The program's arguments for a task, given an object of texts. Every file is within the folder. */
json_t *job_table_arguments(const json_t *task, json_t *options, const struct folder *folder,
                            struct error *error);
