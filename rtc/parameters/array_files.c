#include "rtc/parameters/array_files.h"

#include "base/core/date.h"
#include "base/core/log.h"
#include "base/files/array_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOLDER ".arrays" /* beside the calibration sets */
#define MOST_FILES 500   /* besides those of recordings, and those in use */
#define MOST_BYTES ((off_t)2 << 30)
#define WRITABLE (S_IWUSR | S_IWGRP | S_IWOTH)

static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

const char *array_files_name(const struct config *config, const char *key, char path[PATH_MAX])
{
    static atomic_uint count;
    struct date_text now = date_text("%Y%m%dT%H%M%S", time(NULL));
    snprintf(path, PATH_MAX, "%s/" FOLDER "/%s-%d-%u-%s.fits",
             config_text(config, "service.calibration"), now.text, getpid(), ++count, key);
    return path;
}

static int is_ours(const struct dirent *entry)
{
    return fnmatch("[0-9]*T[0-9]*-[0-9]*-[0-9]*-*.fits", entry->d_name, 0) == 0;
}

static bool is_in_use(const struct config *config, const char *name)
{
    FOR_EACH_PARAMETER (id, config) {
        const char *path = parameter_path(config, id);
        if (path && strcmp(basename(path), name) == 0)
            return true;
    }
    return false;
}

/* The names sort by time. */
static void prune(const struct config *config, const char *folder)
{
    struct dirent **entries = NULL;
    int opened = open(folder, O_DIRECTORY | O_CLOEXEC), files = 0;
    int count = opened < 0 ? 0 : scandir(folder, &entries, is_ours, versionsort);
    for (off_t bytes = 0; count-- > 0; free(entries[count])) {
        const char *name = entries[count]->d_name;
        struct stat file;
        if (fstatat(opened, name, &file, 0) != 0 || !(file.st_mode & WRITABLE))
            continue;
        bytes += file.st_size;
        if ((++files > MOST_FILES || bytes > MOST_BYTES) && !is_in_use(config, name))
            unlinkat(opened, name, 0);
    }
    free(entries);
    if (opened >= 0)
        close(opened);
}

bool array_files_write(struct setup *setup, const char *key, struct error *error)
{
    struct parameter_id id = parameter_find(setup->config, key);
    if (id.kind == PARAMETER_KINDS || !setup->notes[id.kind][id.device].from_memory)
        return true;
    const char *sets = config_text(setup->config, "service.calibration");
    const char *path = config_text(setup->config, key);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/" FOLDER, sets);
    pthread_mutex_lock(&writing);
    mkdir(sets, 0777); /* writing the file reports a failure */
    mkdir(folder, 0777);
    bool written = access(path, F_OK) == 0;
    if (!written && (written = array_write(setup_array(setup, id), path, NULL, 0, error)))
        prune(setup->config, folder);
    pthread_mutex_unlock(&writing);
    if (!written)
        error->kind = ERROR_RUNTIME;
    return written || error_prefix(error, "%s is in memory, and its file was not written: ", key);
}

bool array_files_include(const char *path)
{
    return strstr(path, "/" FOLDER "/");
}

/* Also one that a user has named again. */
static void keep_for_good(const char *path)
{
    struct stat file;
    if (path && array_files_include(path) && stat(path, &file) == 0)
        chmod(path, file.st_mode & ~WRITABLE);
}

void array_files_write_all(struct setup *setup, bool for_recording)
{
    static atomic_bool warned;
    struct error error;
    FOR_EACH_PARAMETER (id, setup->config) {
        struct config_name key = parameter_key(setup->config, id);
        if ((for_recording || !config_stamp(setup->config, key.text).by_task) &&
            !array_files_write(setup, key.text, &error) && !atomic_exchange(&warned, true))
            log_warning("%s", error.text);
        if (for_recording)
            keep_for_good(config_text(setup->config, key.text));
    }
}
