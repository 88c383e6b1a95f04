/* The finished files of a recorder's folder: their names, and the cap on their size. */
#pragma once

#include "base/core/error.h"

#include <linux/limits.h>
#include <stdint.h>
#include <sys/queue.h>

struct shelf {
    const char *folder;
    uint64_t last_number;
    int64_t bytes, newest_bytes;
    uint64_t removed;
    STAILQ_HEAD(, shelved) files; /* oldest first; none that a recorder did not name */
};

/* Makes the folder if need be. Close it even after a failure. */
bool shelf_open(struct shelf *shelf, const char *folder, struct error *error);
void shelf_close(struct shelf *shelf);

/* The number comes first, so that names keep their order when the clock is set back. */
void shelf_next_path(const struct shelf *shelf, double unix_s, char path[PATH_MAX]);

bool shelf_add(struct shelf *shelf, const char *name, struct error *error);

/* Removes the oldest files, but never the newest, until no more than `bytes` are left. */
bool shelf_shrink(struct shelf *shelf, int64_t bytes, struct error *error);
