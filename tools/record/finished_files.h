/* The finished files of a recorder's folder: their names, and the cap on their size. */
#pragma once

#include "base/core/error.h"

#include <linux/limits.h>
#include <stdint.h>
#include <sys/queue.h>

struct finished_files {
    const char *folder;
    uint64_t last_number;
    int64_t bytes, newest_bytes;
    uint64_t removed;
    STAILQ_HEAD(, finished_file) files; /* oldest first; none that a recorder did not name */
};

/* Makes the folder if need be. Close it even after a failure. */
bool finished_files_open(struct finished_files *finished, const char *folder, struct error *error);
void finished_files_close(struct finished_files *finished);

/* The number comes first, so that names keep their order when the clock is set back. */
void finished_files_next_path(const struct finished_files *finished, double unix_s,
                              char path[PATH_MAX]);

bool finished_files_add(struct finished_files *finished, const char *name, struct error *error);

/* Removes the oldest files, but never the newest, until no more than `bytes` are left. */
bool finished_files_shrink(struct finished_files *finished, int64_t bytes, struct error *error);
