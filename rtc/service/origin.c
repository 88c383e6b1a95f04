#include "rtc/service/origin.h"

#include "rtc/parameters/array_files.h"
#include "rtc/parameters/sources.h"
#include "rtc/service/report.h"

#include <stdlib.h>
#include <string.h>

json_t *origin_from_config(const struct config *config)
{
    char folder[PATH_MAX];
    sources_current_set(config, folder);
    char *text = config_dump(config);
    json_t *origin = text ? json_pack("{soso}", "configuration", json_from_text(text), "set",
                                      json_from_text(basename(folder)))
                          : NULL;
    free(text);
    return origin;
}

json_t *origin_from_service(struct service *service, bool task_arrays)
{
    pthread_mutex_lock(&service->store.config_lock);
    json_t *origin = origin_from_config(service->store.setup->config);
    json_object_update_new(origin, report_devices(service->store.setup));
    json_object_set_new(origin, "configured", json_deep_copy(service->store.setup->configured));
    struct snapshot *snapshot = snapshot_create(service->store.setup, 0, 0, &(struct error){0});
    pthread_mutex_unlock(&service->store.config_lock);
    if (snapshot) /* what keeps this configuration needs the files that it names */
        array_files_write_all(&snapshot->setup, task_arrays);
    snapshot_release(snapshot);
    return origin;
}
