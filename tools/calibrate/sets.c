#include "tools/calibrate/sets.h"

#include "base/core/date.h"
#include "base/files/atomic_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_NAME 100

static bool join(char path[PATH_MAX], const char *folder, const char *name, struct error *error)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ||
           error_input(error, "the path of service.calibration is too long");
}

static void cut_last_name(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

void sets_folder_of(const json_t *status, char sets[PATH_MAX])
{
    snprintf(sets, PATH_MAX, "%s", json_member_text(status, "calibration"));
    cut_last_name(sets);
}

/* A folder that hands its group down, and lets it write, is a team's. Whatever this user's umask,
 * the service must read what is saved there, and the next colleague must add to it. */
static void share_if_a_teams(const char *sets)
{
    char nearest[PATH_MAX];
    snprintf(nearest, sizeof nearest, "%s", sets);
    struct stat about = {0};
    while (stat(nearest, &about) != 0 && strchr(nearest, '/'))
        cut_last_name(nearest);
    if ((about.st_mode & S_ISGID) && (about.st_mode & S_IWGRP))
        umask(umask(S_IRWXO) & ~S_IRWXG);
}

/* Sets errno on failure. */
static bool make_folders(const char *folder)
{
    char *path = strdup(folder);
    bool made = path && *path;
    for (size_t end = 1; made && folder[end - 1]; end++) {
        if (folder[end] && folder[end] != '/')
            continue;
        path[end] = '\0';
        made = mkdir(path, 0777) == 0 || errno == EEXIST;
        path[end] = folder[end];
    }
    free(path);
    return made;
}

static bool refuse_folder(const char *sets, struct error *error)
{
    return error_runtime(error, "cannot save in %s: %m; service.calibration names the folder",
                         sets);
}

bool sets_make_folder(const char *sets, struct error *error)
{
    share_if_a_teams(sets);
    return (make_folders(sets) && access(sets, W_OK) == 0) || refuse_folder(sets, error);
}

int sets_claim(const char *sets, struct error *error)
{
    if (!sets_make_folder(sets, error))
        return -1;
    int claim = open(sets, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (claim < 0) {
        refuse_folder(sets, error);
        return -1;
    }
    /* A file system without locks is no reason to refuse. */
    if (flock(claim, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return claim;
    close(claim);
    error_runtime(error, "another calibration is at work in %s; wait for it to end", sets);
    return -1;
}

bool sets_check_name(const char *name, struct error *error)
{
    json_t *utf8 = json_string(name); /* as requests to the service must be */
    bool plain = utf8 && *name && !strchr(".-", *name) && strlen(name) <= MAX_NAME;
    json_decref(utf8);
    for (const char *c = name; *c; c++)
        plain = plain && *c != '/' && (unsigned char)*c >= ' ';
    return (plain && strcmp(name, CALIBRATION_CURRENT) != 0) ||
           error_input(
               error,
               "a set's name has up to %d bytes of UTF-8 and no slash, does not begin with a "
               "dot or a dash, and is not \"" CALIBRATION_CURRENT "\"",
               MAX_NAME);
}

bool sets_check_unused(const char *sets, const char *name, struct error *error)
{
    char set[PATH_MAX];
    return join(set, sets, name, error) &&
           (lstat(set, &(struct stat){0}) != 0 ||
            error_input(error, "the set %s exists, and is never overwritten; give another name",
                        set));
}

void sets_current(const char *sets, char set[PATH_MAX])
{
    char link[PATH_MAX];
    if (!join(link, sets, CALIBRATION_CURRENT, &(struct error){0}) || !realpath(link, set))
        set[0] = '\0';
}

bool sets_contain(const char *sets, const char *path)
{
    char real_sets[PATH_MAX], folder[PATH_MAX], real_folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    cut_last_name(folder);
    bool exists = realpath(folder, real_folder);
    cut_last_name(exists ? real_folder : folder);
    return realpath(sets, real_sets) && (exists || realpath(folder, real_folder)) &&
           strcmp(real_folder, real_sets) == 0;
}

static bool name_by_date(const char *sets, time_t when, char set[PATH_MAX], struct error *error)
{
    struct date_text date = date_text("%Y-%m-%dT%H%M%S", when);
    char name[48];
    snprintf(name, sizeof name, "%s", date.text);
    for (int count = 2; join(set, sets, name, error); count++) {
        if (lstat(set, &(struct stat){0}) != 0)
            return true;
        snprintf(name, sizeof name, "%s-%d", date.text, count);
    }
    return false;
}

static bool copy_file(const char *from, const char *to, struct error *error)
{
    struct atomic_file output;
    if (!atomic_file_open(&output, to, error))
        return false;
    int source = open(from, O_RDONLY | O_CLOEXEC);
    ssize_t copied = source < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(output.fd, source, NULL, 1 << 30);
    if (copied < 0)
        error_runtime(error, "cannot copy %s into the new set: %m", from);
    if (source >= 0)
        close(source);
    if (copied == 0)
        return atomic_file_commit(&output, error);
    atomic_file_discard(&output);
    return false;
}

static bool describes_its_set(const char *name)
{
    return !strcmp(name, CALIBRATION_DESCRIPTION) || !strcmp(name, SETS_REJECTION_PLOT);
}

/* Hard links take no room, but not every file system has them. */
static bool inherit_file(const char *parent, const char *set, const char *name, struct error *error)
{
    char from[PATH_MAX], to[PATH_MAX];
    struct stat about;
    if (!join(from, parent, name, error) || !join(to, set, name, error))
        return false;
    if (*name == '.' || describes_its_set(name) || stat(from, &about) || !S_ISREG(about.st_mode))
        return true;
    return linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0 ||
           copy_file(from, to, error);
}

static bool inherit(const char *parent, const char *set, struct error *error)
{
    DIR *folder = opendir(parent);
    if (!folder)
        return error_runtime(error, "cannot read the current set %s: %m", parent);
    bool done = true;
    for (struct dirent *entry; done && (entry = readdir(folder));)
        done = inherit_file(parent, set, entry->d_name, error);
    closedir(folder);
    return done;
}

bool sets_create(const char *sets, const char *parent, const char *source, const char *name,
                 char set[PATH_MAX], struct error *error)
{
    bool done =
        calibration_check_set(parent, error) &&
        (name ? join(set, sets, name, error) : name_by_date(sets, time(NULL), set, error)) &&
        (mkdir(set, 0777) == 0 || error_runtime(error, "cannot make %s: %m", set)) &&
        sets_describe(set, parent, NULL, false, error) && (!*source || inherit(source, set, error));
    if (!done)
        set[0] = '\0';
    return done;
}

bool sets_describe(const char *set, const char *parent, json_t *steps, bool finished,
                   struct error *error)
{
    char path[PATH_MAX];
    struct timespec now; /* the fraction orders the sets of one second */
    clock_gettime(CLOCK_REALTIME, &now);
    json_t *description =
        json_pack("{sisssisososb}", "format", CALIBRATION_FORMAT, "date",
                  date_text(DATE_ISO, now.tv_sec).text, "nanoseconds", (int)now.tv_nsec, "parent",
                  json_from_text(*parent ? basename(parent) : NULL), "steps",
                  steps ? json_incref(steps) : json_array(), "finished", finished);
    char *text = json_dumps(description, JSON_INDENT(2));
    bool done = (text || error_no_memory(error)) &&
                join(path, set, CALIBRATION_DESCRIPTION, error) &&
                atomic_file_save(path, text, strlen(text), error);
    free(text);
    json_decref(description);
    return done;
}

json_t *sets_description(const char *set)
{
    char path[PATH_MAX];
    json_t *description = join(path, set, CALIBRATION_DESCRIPTION, &(struct error){0})
                              ? json_load_file(path, 0, NULL)
                              : NULL;
    if (json_is_object(description))
        return description;
    json_decref(description);
    struct stat about = {0};
    stat(set, &about);
    return json_pack("{sssns[]sb}", "date", date_text(DATE_ISO, about.st_mtime).text, "parent",
                     "steps", "finished", true);
}

bool sets_is_older(const json_t *description, const json_t *other)
{
    int order = strcmp(json_member_text(description, "date"), json_member_text(other, "date"));
    return order ? order < 0
                 : json_member_number(description, "nanoseconds") <
                       json_member_number(other, "nanoseconds");
}

void sets_prefer_unfinished(const char *path, const char *parent, char source[PATH_MAX])
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    cut_last_name(folder);
    json_t *description = sets_description(folder), *rival = sets_description(source);
    if (json_is_false(json_object_get(description, "finished")) &&
        strcmp(json_member_text(description, "parent"), basename(parent)) == 0 &&
        (strcmp(source, parent) == 0 || sets_is_older(rival, description)))
        memcpy(source, folder, PATH_MAX);
    json_decref(description);
    json_decref(rival);
}

bool sets_adopt(const char *sets, struct error *error)
{
    char link[PATH_MAX], set[PATH_MAX];
    struct stat about;
    if (!join(link, sets, CALIBRATION_CURRENT, error))
        return false;
    if (lstat(link, &about) != 0 || !S_ISDIR(about.st_mode))
        return true;
    return name_by_date(sets, about.st_mtime, set, error) &&
           (rename(link, set) == 0 || error_runtime(error, "cannot rename %s: %m", link)) &&
           sets_make_current(sets, basename(set), error);
}

bool sets_make_current(const char *sets, const char *name, struct error *error)
{
    char link[PATH_MAX], next[PATH_MAX];
    if (!join(link, sets, CALIBRATION_CURRENT, error) || !join(next, sets, ".next", error))
        return false;
    unlink(next);
    return (symlink(name, next) == 0 && rename(next, link) == 0) ||
           error_runtime(error, "cannot make %s a link to %s: %m", link, name);
}
