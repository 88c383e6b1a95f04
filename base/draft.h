/* Writes a file so that it appears whole or not at all, even across a crash or a full disk. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stddef.h>
#include <sys/types.h>

struct draft {
    int fd;                   /* write here; the draft closes it */
    char path[PATH_MAX];      /* the target, with a symbolic link followed */
    char temporary[PATH_MAX]; /* a name beside the target */
    bool named;               /* whether that name exists yet */
};

/* Fails at once, as bad input, where the target cannot be written, is an INI file that exists, or
 * lies in a finished calibration set. Errors begin with the path. */
bool draft_open(struct draft *draft, const char *path, struct error *error);

/* The same, to find that out before long work. A NULL path passes. */
bool draft_check(const char *path, struct error *error);

/* Writes all of it, or sets errno. */
bool draft_write(const struct draft *draft, const void *content, size_t bytes, off_t at);

/* Each ends the draft. A commit syncs it and puts it in the target's place. */
bool draft_commit(struct draft *draft, struct error *error);
void draft_discard(struct draft *draft);

/* All three steps, for content that is in memory. */
bool draft_save(const char *path, const void *content, size_t bytes, struct error *error);

/* Whether writing one would replace the other. Either may be NULL. */
bool draft_is_same_file(const char *one, const char *other);
