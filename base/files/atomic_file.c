#include "base/files/atomic_file.h"

#include "base/core/json.h"
#include "base/files/array_name.h"
#include "base/files/calibration.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

bool atomic_file_force;

static const char *folder_of(const char *path, char copy[PATH_MAX])
{
    snprintf(copy, PATH_MAX, "%s", path);
    return dirname(copy);
}

/* A file without a name leaves nothing behind if the program is killed. NFS has no such files. */
static bool create_temporary(struct atomic_file *output, const char *folder)
{
    uint64_t tag;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return false;
    if (snprintf(output->temporary, PATH_MAX, "%s/.aortc-%" PRIx64, folder, tag) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    output->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (output->fd < 0) {
        output->fd = open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
        output->named = output->fd >= 0;
    }
    return output->fd >= 0;
}

/* `--out bench.ini` is an easy slip, and nothing that aortc writes can stand in for that file. */
static bool is_configuration(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && strcasecmp(ending, ".ini") == 0;
}

enum set_state { NO_SET, SET_UNFINISHED, SET_FINISHED };

static enum set_state set_around(const char *path)
{
    char copy[PATH_MAX], description[PATH_MAX + sizeof CALIBRATION_DESCRIPTION];
    snprintf(description, sizeof description, "%s/" CALIBRATION_DESCRIPTION, folder_of(path, copy));
    json_t *set = json_load_file(description, 0, NULL);
    const json_t *finished = json_object_get(set, "finished");
    enum set_state state = json_is_true(finished)    ? SET_FINISHED
                           : json_is_false(finished) ? SET_UNFINISHED
                                                     : NO_SET;
    json_decref(set);
    return state;
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "/dev/stdout") == 0;
}

/* What the command prints would spoil the file, so from here on that goes to standard error. */
static int take_standard_output(void)
{
    static int taken = -1;
    if (taken < 0 && (taken = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    return taken;
}

/* No other device: it might be a mirror's. */
bool atomic_file_is_stream(const char *path)
{
    struct stat target;
    return is_standard_output(path) || atomic_file_is_same_file(path, "/dev/null") ||
           (stat(path, &target) == 0 && S_ISFIFO(target.st_mode));
}

/* Writers go back to their headers, which a stream does not allow. */
static bool open_for_stream(struct atomic_file *output, const char *path, struct error *error)
{
    const char *named = getenv("TMPDIR"), *folder = named && *named ? named : P_tmpdir;
    snprintf(output->path, sizeof output->path, "%s", path);
    if (!create_temporary(output, folder))
        return error_input(error, "%s: cannot be prepared in %s: %m", path, folder);
    output->stream = is_standard_output(path) ? fcntl(take_standard_output(), F_DUPFD_CLOEXEC, 0)
                                              : open(path, O_WRONLY | O_CLOEXEC);
    if (output->stream >= 0)
        return true;
    error_format(error, ERROR_INPUT, "%s: cannot be written: %m", path);
    atomic_file_discard(output);
    return false;
}

bool atomic_file_open(struct atomic_file *output, const char *path, struct error *error)
{
    *output = (struct atomic_file){.fd = -1, .stream = -1};
    if (atomic_file_is_stream(path))
        return open_for_stream(output, path, error);
    struct stat old;
    char copy[PATH_MAX];
    bool exists = stat(path, &old) == 0;
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
        return error_input(error, "%s: cannot be written: %m", path);
    if (!*path || path[strlen(path) - 1] == '/' || (exists && !S_ISREG(old.st_mode)))
        return error_input(error, "%s: not an ordinary file; give the name of one to write", path);
    if (exists && is_configuration(path))
        return error_input(error, "%s: a configuration is never replaced; give another name", path);
    if (!realpath(path, output->path))
        snprintf(output->path, sizeof output->path, "%s", path);
    enum set_state set = set_around(output->path);
    if (set == SET_FINISHED) /* a rollback counts on finding it as it was made */
        return error_input(error, "%s: a calibration set is never changed; give another name",
                           path);
    output->replaces = atomic_file_force || set == SET_UNFINISHED;
    if (!output->replaces && lstat(path, &(struct stat){0}) == 0)
        return error_input(error, "%s: exists already; give another name, or --force to replace it",
                           path);
    if (!create_temporary(output, folder_of(output->path, copy)))
        return error_input(error, "%s: cannot be written in that folder: %m", path);
    if (exists)
        fchmod(output->fd, old.st_mode & 0777); /* a wish: not every file system has modes */
    return true;
}

bool atomic_file_write(const struct atomic_file *output, const void *content, size_t bytes,
                       off_t at)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = pwrite(output->fd, (const char *)content + done, bytes - done, at + done);
        if (written < 0)
            return false;
        done += written;
    }
    return true;
}

static bool give_name(struct atomic_file *output)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", output->fd);
    if (!output->named)
        output->named = linkat(AT_FDCWD, self, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) == 0;
    return output->named;
}

/* The file is in place already, so a refusal is no failure. */
void atomic_file_sync_folder(const char *path)
{
    char copy[PATH_MAX];
    int folder = open(folder_of(path, copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

static bool fail(struct atomic_file *output, struct error *error)
{
    error_format(error, ERROR_RUNTIME, "%s: cannot be written: %m", output->path);
    atomic_file_discard(output);
    return false;
}

/* NFS cannot rename on a condition, but it can link. */
static bool move_into_place(const struct atomic_file *output)
{
    if (renameat2(AT_FDCWD, output->temporary, AT_FDCWD, output->path,
                  output->replaces ? 0 : RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL || link(output->temporary, output->path) != 0)
        return false;
    unlink(output->temporary);
    return true;
}

static bool commit_to_stream(struct atomic_file *output, struct error *error)
{
    char block[1 << 14];
    ssize_t bytes;
    for (off_t at = 0; (bytes = pread(output->fd, block, sizeof block, at)) != 0; at += bytes)
        if (bytes < 0 || (bytes = write(output->stream, block, bytes)) < 0)
            return fail(output, error);
    atomic_file_discard(output);
    return true;
}

bool atomic_file_commit(struct atomic_file *output, struct error *error)
{
    if (output->stream >= 0)
        return commit_to_stream(output, error);
    if (fsync(output->fd) != 0 || !give_name(output))
        return fail(output, error);
    bool moved = move_into_place(output);
    if (!moved && errno != EEXIST)
        return fail(output, error);
    close(output->fd);
    atomic_file_sync_folder(output->path);
    return moved || error_input(error, "%s: has appeared meanwhile, and is kept; the result is %s",
                                output->path, output->temporary);
}

void atomic_file_discard(struct atomic_file *output)
{
    close(output->fd);
    if (output->stream >= 0)
        close(output->stream);
    if (output->named)
        unlink(output->temporary);
}

bool atomic_file_check(const char *path, struct error *error)
{
    struct atomic_file output;
    if (path && is_standard_output(path))
        take_standard_output();
    if (!path || atomic_file_is_stream(path)) /* closing a pipe would send its reader away */
        return true;
    if (!atomic_file_open(&output, path, error))
        return false;
    atomic_file_discard(&output);
    return true;
}

bool atomic_file_save(const char *path, const void *content, size_t bytes, struct error *error)
{
    struct atomic_file output;
    if (!atomic_file_open(&output, path, error))
        return false;
    return atomic_file_write(&output, content, bytes, 0) ? atomic_file_commit(&output, error)
                                                         : fail(&output, error);
}

bool atomic_file_is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return one && other &&
           (strcmp(one, other) == 0 || (stat(array_name_split(one).file, &a) == 0 &&
                                        stat(array_name_split(other).file, &b) == 0 &&
                                        a.st_dev == b.st_dev && a.st_ino == b.st_ino));
}
