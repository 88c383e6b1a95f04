#include "tools/record/shelf.h"

#include "base/core/common.h"
#include "base/core/date.h"
#include "base/files/atomic_file.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TWO "[0-9][0-9]"
#define NAME_PATTERN                                                                               \
    TWO TWO TWO TWO "[0-9]-" TWO TWO "-" TWO "-" TWO "T" TWO TWO TWO "." TWO "[0-9]Z.fits"
#define NAME_BYTES 64

struct shelved {
    STAILQ_ENTRY(shelved) next;
    int64_t bytes;
    char path[];
};

/* Each new folder is synced into its parent, or a power cut could take the whole night with it. */
static bool make_folders(const char *folder)
{
    char path[PATH_MAX] = "";
    for (size_t end = 0; folder[end]; end++) {
        path[end] = folder[end];
        if (folder[end + 1] && folder[end + 1] != '/')
            continue;
        if (mkdir(path, 0777) == 0)
            atomic_file_sync_folder(path);
        else if (errno != EEXIST)
            return false;
    }
    return true;
}

static int is_ours(const struct dirent *entry)
{
    return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

bool shelf_open(struct shelf *shelf, const char *folder, struct error *error)
{
    *shelf = (struct shelf){.folder = folder};
    STAILQ_INIT(&shelf->files);
    if (strlen(folder) >= PATH_MAX - NAME_BYTES)
        return error_input(error, "the folder's name is too long");
    struct dirent **entries = NULL;
    int count = make_folders(folder) ? scandir(folder, &entries, is_ours, alphasort) : -1;
    bool whole = count >= 0 || error_input(error, "%s: cannot be used as a folder: %m", folder);
    for (int i = 0; i < count; i++) {
        whole = whole && shelf_add(shelf, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return whole;
}

static void forget_oldest(struct shelf *shelf)
{
    struct shelved *oldest = STAILQ_FIRST(&shelf->files);
    STAILQ_REMOVE_HEAD(&shelf->files, next);
    shelf->bytes -= oldest->bytes;
    free(oldest);
}

void shelf_close(struct shelf *shelf)
{
    while (!STAILQ_EMPTY(&shelf->files))
        forget_oldest(shelf);
}

void shelf_next_path(const struct shelf *shelf, double unix_s, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%09" PRIu64 "-%s.fits", shelf->folder, shelf->last_number + 1,
             date_precise("%FT%H%M%S", unix_s).text);
}

bool shelf_add(struct shelf *shelf, const char *name, struct error *error)
{
    size_t length = strlen(shelf->folder) + strlen(name) + sizeof "/";
    struct shelved *file = malloc(sizeof *file + length);
    if (!file)
        return error_no_memory(error);
    snprintf(file->path, length, "%s/%s", shelf->folder, name);
    struct stat about;
    file->bytes = stat(file->path, &about) == 0 ? about.st_size : 0;
    STAILQ_INSERT_TAIL(&shelf->files, file, next);
    shelf->bytes += shelf->newest_bytes = file->bytes;
    shelf->last_number = strtoull(name, NULL, 10);
    return true;
}

bool shelf_shrink(struct shelf *shelf, int64_t bytes, struct error *error)
{
    for (struct shelved *oldest; shelf->bytes > bytes && (oldest = STAILQ_FIRST(&shelf->files)) &&
                                 STAILQ_NEXT(oldest, next);
         forget_oldest(shelf)) {
        if (unlink(oldest->path) == 0)
            shelf->removed++;
        else if (errno != ENOENT) /* somebody may be moving them to an archive */
            return error_runtime(error, "%s: cannot be removed for --max-gb: %m", oldest->path);
    }
    return true;
}
