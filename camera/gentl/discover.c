/* Lists the devices of GenTL producers. */
#include "base/core/log.h"
#include "camera/gentl/search.h"

static json_t *describe(const struct listed_device *device)
{
    return json_pack("{sssssososssssosososo}", "kind", "gentl", "driver", "gentl", "name",
                     json_from_text(device->id), "producer",
                     json_from_text(device->interface->producer->path), "address", "", "mac", "",
                     "vendor", json_from_text(device->vendor), "model",
                     json_from_text(device->model), "serial", json_from_text(device->serial),
                     "link", json_from_text(device->link));
}

bool gentl_discover(json_t *cameras, const char *producer, struct error *error)
{
    struct aortc_error cause;
    g_autoptr(GPtrArray) paths = search_producers(producer, &cause);
    if (!paths)
        return !*producer || error_input(error, "%s", cause.text);
    g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
    producers_lock();
    GPtrArray *devices = search_devices(paths, failures);
    bool added = true;
    for (guint i = 0; added && i < devices->len; i++)
        added = json_array_append_new(cameras, describe(devices->pdata[i])) == 0;
    g_ptr_array_unref(devices);
    producers_unlock();
    for (guint i = 0; i < failures->len; i++)
        log_warning("%s", (const char *)failures->pdata[i]);
    return added || error_no_memory(error);
}
