/* Writes a file so that it appears whole or not at all, even across a crash or a full disk, and
 * never in the place of another unless the user has said so. Until its commit it is a draft. */
#pragma once

#include "base/core/error.h"

#include <limits.h>
#include <stddef.h>
#include <sys/types.h>

/* The command's --force: drafts may replace files. Set it before any thread starts. */
extern bool atomic_file_force;

struct atomic_file {
    int fd;                   /* write here; the draft closes it */
    char path[PATH_MAX];      /* the target, with a symbolic link followed */
    char temporary[PATH_MAX]; /* a name beside the target */
    bool named;               /* whether that name exists yet */
    bool replaces;            /* whether it may take the place of a file */
    int stream;               /* the target if that is a stream, else -1 */
};

/* Fails at once, as bad input, where the target exists or cannot be written. Not even --force
 * replaces an INI file or writes into a finished calibration set, and a set that is being made
 * needs none. Errors begin with the path. */
bool atomic_file_open(struct atomic_file *output, const char *path, struct error *error);

/* The same, to find that out before long work. A NULL path passes. */
bool atomic_file_check(const char *path, struct error *error);

/* Whether it is a pipe, standard output or /dev/null, which a commit copies the draft into. */
bool atomic_file_is_stream(const char *path);

/* Writes all of it, or sets errno. */
bool atomic_file_write(const struct atomic_file *output, const void *content, size_t bytes,
                       off_t at);

/* Each ends the draft. A commit syncs it and puts it in the target's place. If a file has
 * appeared there meanwhile, both are kept, and the error names the draft. */
bool atomic_file_commit(struct atomic_file *output, struct error *error);
void atomic_file_discard(struct atomic_file *output);

/* Makes a new name last through a power cut, as a commit does. */
void atomic_file_sync_folder(const char *path);

/* All three steps, for content that is in memory. */
bool atomic_file_save(const char *path, const void *content, size_t bytes, struct error *error);

/* Whether writing one would replace the other. Either may be NULL, or an array in a file. */
bool atomic_file_is_same_file(const char *one, const char *other);
