/* Lists the devices of GenTL producers, each in a process of its own. */
#include "base/core/log.h"
#include "base/os/isolation.h"
#include "camera/gentl/search.h"

#include <sys/mman.h>
#include <unistd.h>

static json_t *describe(const struct listed_device *device)
{
    return json_pack("{sssssososssssosososo}", "kind", "gentl", "driver", "gentl", "name",
                     json_from_text(device->id), "producer",
                     json_from_text(device->interface->producer->path), "address", "", "mac", "",
                     "vendor", json_from_text(device->vendor), "model",
                     json_from_text(device->model), "serial", json_from_text(device->serial),
                     "link", json_from_text(device->link));
}

struct question {
    char *path; /* of the producer */
    int answer; /* a file, for its list of cameras */
};

/* The answer is written before the producer is closed, which may crash too. */
static void answer(const void *context)
{
    const struct question *question = context;
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, question->path);
    producers_lock(); /* until this process ends */
    g_autoptr(GPtrArray) devices = search_devices(paths, failures);
    for (guint i = 0; i < failures->len; i++)
        log_warning("%s", (const char *)failures->pdata[i]);
    json_t *cameras = json_array();
    for (guint i = 0; i < devices->len; i++)
        json_array_append_new(cameras, describe(devices->pdata[i]));
    if (json_array_size(cameras) == devices->len)
        json_dumpfd(cameras, question->answer, 0);
    json_decref(cameras);
}

static bool ask(json_t *cameras, char *path, struct error *error)
{
    struct question question = {path, memfd_create("cameras", MFD_CLOEXEC)};
    if (question.answer < 0)
        return error_runtime(error, "cannot ask %s: %m", path);
    struct error death = {0};
    bool asked = isolation_run(answer, &question, &death, error);
    lseek(question.answer, 0, SEEK_SET);
    json_t *found = json_loadfd(question.answer, 0, NULL);
    close(question.answer);
    if (death.kind)
        log_warning("%s: the producer %s; update it, or name another with --producer", path,
                    death.text);
    bool added = found ? json_array_extend(cameras, found) == 0 : death.kind;
    json_decref(found);
    return asked && (added || error_no_memory(error));
}

bool gentl_discover(json_t *cameras, const char *producer, struct error *error)
{
    struct aortc_error cause;
    g_autoptr(GPtrArray) paths = search_producers(producer, &cause);
    if (!paths)
        return !*producer || error_input(error, "%s", cause.text);
    for (guint i = 0; i < paths->len; i++)
        if (!ask(cameras, paths->pdata[i], error))
            return false;
    return true;
}
