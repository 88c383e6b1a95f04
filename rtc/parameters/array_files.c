#include "rtc/parameters/array_files.h"

#include "base/core/log.h"
#include "base/files/array_file.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOLDER ".arrays" /* beside the calibration sets */

const char *array_files_name(const struct config *config, const char *key, char path[PATH_MAX])
{
    static atomic_uint count;
    char now[32];
    strftime(now, sizeof now, "%Y%m%dT%H%M%S", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    snprintf(path, PATH_MAX, "%s/" FOLDER "/%s-%d-%u-%s.fits",
             config_text(config, "service.calibration"), now, getpid(), ++count, key);
    return path;
}

bool array_files_write(struct setup *setup, const char *key, struct error *error)
{
    static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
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
    bool written =
        access(path, F_OK) == 0 || array_write(setup_array(setup, id), path, NULL, 0, error);
    pthread_mutex_unlock(&writing);
    if (!written)
        error->kind = ERROR_RUNTIME;
    return written || error_prefix(error, "%s is in memory, and its file was not written: ", key);
}

void array_files_write_all(struct setup *setup, bool of_tasks)
{
    static atomic_bool warned;
    struct error error;
    FOR_EACH_PARAMETER (id, setup->config) {
        struct config_name key = parameter_key(setup->config, id);
        if ((of_tasks || !config_stamp(setup->config, key.text).by_task) &&
            !array_files_write(setup, key.text, &error) && !atomic_exchange(&warned, true))
            log_warning("%s", error.text);
    }
}
