#include "rtc/parameters/array_files.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

const char *array_files_name(const struct config *config, const char *key, char path[PATH_MAX])
{
    static atomic_uint count;
    char now[32];
    strftime(now, sizeof now, "%Y%m%dT%H%M%S", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    snprintf(path, PATH_MAX, "%s/.arrays/%s-%d-%u-%s.fits",
             config_text(config, "service.calibration"), now, getpid(), ++count, key);
    return path;
}
