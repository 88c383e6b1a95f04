#include "tools/web/folder.h"

#include "base/files/array_name.h"
#include "tools/calibrate/sets.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_FILES 5000

bool folder_find(struct folder *folder, struct client *client, struct error *error)
{
    json_t *status = client_command(client, "status", error);
    if (!status)
        return false;
    char named[PATH_MAX];
    sets_folder_of(status, named);
    json_decref(status);
    if (!realpath(named, folder->path))
        memcpy(folder->path, named, PATH_MAX);
    return true;
}

bool folder_make(struct folder *folder, struct error *error)
{
    char named[PATH_MAX];
    memcpy(named, folder->path, PATH_MAX);
    if (access(named, F_OK) != 0 && !sets_make_folder(named, error))
        return false;
    return realpath(named, folder->path) ||
           error_runtime(error, "cannot reach the calibration folder %s: %m", named);
}

static bool join(char path[PATH_MAX], const char *first, const char *second)
{
    return snprintf(path, PATH_MAX, "%s%s%s", first, *first ? "/" : "", second) < PATH_MAX;
}

/* With the brackets put back, the path must not be that of some other file. */
static bool keep_member(char path[PATH_MAX], const char *named)
{
    struct array_name name = array_name_split(named);
    size_t length = strlen(path), room = PATH_MAX - length;
    return !*name.member || ((size_t)snprintf(path + length, room, "[%s]", name.member) < room &&
                             strlen(array_name_split(path).file) == length);
}

/* One message for all, which does not tell what there is elsewhere. */
bool folder_resolve(const struct folder *folder, const char *name, char path[PATH_MAX],
                    struct error *error)
{
    char joined[PATH_MAX];
    struct stat about;
    size_t length = strlen(folder->path);
    return (join(joined, *name == '/' ? "" : folder->path, name) &&
            realpath(array_name_split(joined).file, path) &&
            strncmp(path, folder->path, length) == 0 && path[length] == '/' &&
            stat(path, &about) == 0 && S_ISREG(about.st_mode) && keep_member(path, joined)) ||
           error_input(error,
                       "\"%.200s\" is not a file within the calibration folder, and the dashboard "
                       "takes no others; copy it to %s",
                       name, folder->path);
}

bool folder_has(const struct folder *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat about;
    return !join(path, folder->path, name) ||
           (lstat(array_name_split(path).file, &about) == 0 && !S_ISDIR(about.st_mode));
}

bool folder_is_path(const char *text)
{
    return strpbrk(text, "/~") || strstr(text, "..") || strcmp(text, ".") == 0;
}

/* Adds the files in `within`, and the names of its folders to `folders` unless that is NULL.
 * Links are left out. */
static void list_entries(const struct folder *folder, const char *within, json_t *files,
                         json_t *folders)
{
    char path[PATH_MAX], name[PATH_MAX];
    struct dirent **entries = NULL;
    int count = join(path, folder->path, within) ? scandir(path, &entries, NULL, versionsort) : 0;
    for (int i = count - 1; i >= 0; free(entries[i--])) { /* dated names: the newest first */
        struct stat about;
        if (*entries[i]->d_name == '.' || !join(name, within, entries[i]->d_name) ||
            !join(path, folder->path, name) || lstat(path, &about) != 0)
            continue;
        if (S_ISDIR(about.st_mode) && folders)
            json_array_append_new(folders, json_from_text(name));
        if (S_ISREG(about.st_mode) && json_array_size(files) < MOST_FILES)
            json_array_append_new(files, json_pack("{sosIsf}", "path", json_from_text(name),
                                                   "bytes", (json_int_t)about.st_size, "time_s",
                                                   (double)about.st_mtime));
    }
    free(entries);
}

json_t *folder_list(const struct folder *folder)
{
    json_t *files = json_array(), *folders = json_array();
    list_entries(folder, "", files, folders);
    for (size_t i = 0; i < json_array_size(folders) && json_array_size(files) < MOST_FILES; i++)
        list_entries(folder, json_string_value(json_array_get(folders, i)), files, NULL);
    json_decref(folders);
    char current[PATH_MAX];
    sets_current(folder->path, current);
    return json_pack("{sosbso}", "current", json_from_text(*current ? basename(current) : NULL),
                     "complete", json_array_size(files) < MOST_FILES, "files", files);
}
