#include "tools/record/finished_files.h"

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

struct finished_file {
    STAILQ_ENTRY(finished_file) next;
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

bool finished_files_open(struct finished_files *finished, const char *folder, struct error *error)
{
    *finished = (struct finished_files){.folder = folder};
    STAILQ_INIT(&finished->files);
    if (strlen(folder) >= PATH_MAX - NAME_BYTES)
        return error_input(error, "the folder's name is too long");
    struct dirent **entries = NULL;
    int count = make_folders(folder) ? scandir(folder, &entries, is_ours, alphasort) : -1;
    bool whole = count >= 0 || error_input(error, "%s: cannot be used as a folder: %m", folder);
    for (int i = 0; i < count; i++) {
        whole = whole && finished_files_add(finished, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return whole;
}

static void forget_oldest(struct finished_files *finished)
{
    struct finished_file *oldest = STAILQ_FIRST(&finished->files);
    STAILQ_REMOVE_HEAD(&finished->files, next);
    finished->bytes -= oldest->bytes;
    free(oldest);
}

void finished_files_close(struct finished_files *finished)
{
    while (!STAILQ_EMPTY(&finished->files))
        forget_oldest(finished);
}

void finished_files_next_path(const struct finished_files *finished, double unix_s,
                              char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%09" PRIu64 "-%s.fits", finished->folder,
             finished->last_number + 1, date_precise("%FT%H%M%S", unix_s).text);
}

bool finished_files_add(struct finished_files *finished, const char *name, struct error *error)
{
    size_t length = strlen(finished->folder) + strlen(name) + sizeof "/";
    struct finished_file *file = malloc(sizeof *file + length);
    if (!file)
        return error_no_memory(error);
    snprintf(file->path, length, "%s/%s", finished->folder, name);
    struct stat about;
    file->bytes = stat(file->path, &about) == 0 ? about.st_size : 0;
    STAILQ_INSERT_TAIL(&finished->files, file, next);
    finished->bytes += finished->newest_bytes = file->bytes;
    finished->last_number = strtoull(name, NULL, 10);
    return true;
}

bool finished_files_shrink(struct finished_files *finished, int64_t bytes, struct error *error)
{
    for (struct finished_file *oldest;
         finished->bytes > bytes && (oldest = STAILQ_FIRST(&finished->files)) &&
         STAILQ_NEXT(oldest, next);
         forget_oldest(finished)) {
        if (unlink(oldest->path) == 0)
            finished->removed++;
        else if (errno != ENOENT) /* somebody may be moving them to an archive */
            return error_runtime(error, "%s: cannot be removed for --max-gb: %m", oldest->path);
    }
    return true;
}
