#include "base/draft.h"

#include "base/calibration.h"
#include "base/json.h"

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

static const char *folder_of(const char *path, char copy[PATH_MAX])
{
    snprintf(copy, PATH_MAX, "%s", path);
    return dirname(copy);
}

/* A file without a name leaves nothing behind if the program is killed. NFS has no such files. */
static bool create_temporary(struct draft *draft)
{
    char copy[PATH_MAX];
    const char *folder = folder_of(draft->path, copy);
    uint64_t tag;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return false;
    if (snprintf(draft->temporary, PATH_MAX, "%s/.aortc-%" PRIx64, folder, tag) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    draft->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (draft->fd < 0) {
        draft->fd = open(draft->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
        draft->named = draft->fd >= 0;
    }
    return draft->fd >= 0;
}

/* `--out bench.ini` is an easy slip, and nothing that aortc writes can stand in for that file. */
static bool is_configuration(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && strcasecmp(ending, ".ini") == 0;
}

/* A rollback counts on finding such a set as it was made. */
static bool is_in_finished_set(const char *path)
{
    char copy[PATH_MAX], description[PATH_MAX + sizeof CALIBRATION_DESCRIPTION];
    snprintf(description, sizeof description, "%s/" CALIBRATION_DESCRIPTION, folder_of(path, copy));
    json_t *set = json_load_file(description, 0, NULL);
    bool finished = json_is_true(json_object_get(set, "finished"));
    json_decref(set);
    return finished;
}

bool draft_open(struct draft *draft, const char *path, struct error *error)
{
    *draft = (struct draft){.fd = -1};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
        return error_input(error, "%s: cannot be written: %m", path);
    if (!*path || path[strlen(path) - 1] == '/' || (exists && !S_ISREG(old.st_mode)))
        return error_input(error, "%s: not an ordinary file; give the name of one to write", path);
    if (exists && is_configuration(path))
        return error_input(error, "%s: a configuration is never replaced; give another name", path);
    if (!realpath(path, draft->path))
        snprintf(draft->path, sizeof draft->path, "%s", path);
    if (is_in_finished_set(draft->path))
        return error_input(error, "%s: a calibration set is never changed; give another name",
                           path);
    if (!create_temporary(draft))
        return error_input(error, "%s: cannot be written in that folder: %m", path);
    if (exists)
        fchmod(draft->fd, old.st_mode & 0777); /* a wish: not every file system has modes */
    return true;
}

bool draft_write(const struct draft *draft, const void *content, size_t bytes, off_t at)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = pwrite(draft->fd, (const char *)content + done, bytes - done, at + done);
        if (written < 0)
            return false;
        done += written;
    }
    return true;
}

static bool give_name(struct draft *draft)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", draft->fd);
    if (!draft->named)
        draft->named = linkat(AT_FDCWD, self, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW) == 0;
    return draft->named;
}

/* Makes the new name last. The file is in place already, so a refusal is no failure. */
static void sync_folder(const char *path)
{
    char copy[PATH_MAX];
    int folder = open(folder_of(path, copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

static bool fail(struct draft *draft, struct error *error)
{
    error_format(error, ERROR_RUNTIME, "%s: cannot be written: %m", draft->path);
    draft_discard(draft);
    return false;
}

bool draft_commit(struct draft *draft, struct error *error)
{
    if (fsync(draft->fd) != 0 || !give_name(draft) || rename(draft->temporary, draft->path) != 0)
        return fail(draft, error);
    close(draft->fd);
    sync_folder(draft->path);
    return true;
}

void draft_discard(struct draft *draft)
{
    close(draft->fd);
    if (draft->named)
        unlink(draft->temporary);
}

bool draft_check(const char *path, struct error *error)
{
    struct draft draft;
    if (!path)
        return true;
    if (!draft_open(&draft, path, error))
        return false;
    draft_discard(&draft);
    return true;
}

bool draft_save(const char *path, const void *content, size_t bytes, struct error *error)
{
    struct draft draft;
    if (!draft_open(&draft, path, error))
        return false;
    return draft_write(&draft, content, bytes, 0) ? draft_commit(&draft, error)
                                                  : fail(&draft, error);
}

bool draft_is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return one && other &&
           (strcmp(one, other) == 0 || (stat(one, &a) == 0 && stat(other, &b) == 0 &&
                                        a.st_dev == b.st_dev && a.st_ino == b.st_ino));
}
