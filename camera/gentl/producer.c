#include "camera/gentl/producer.h"

#include "base/core/common.h"
#include "base/core/text.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GSList *loaded; /* for good: a vendor's threads may outlast its GCCloseLib */

void producers_lock(void)
{
    pthread_mutex_lock(&lock);
}

void producers_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static const char *name_of(int32_t status)
{
    static const char *const names[] = {"error",
                                        "not initialised",
                                        "not implemented",
                                        "in use",
                                        "access denied",
                                        "invalid handle",
                                        "invalid id",
                                        "no data",
                                        "invalid parameter",
                                        "input or output failed",
                                        "timeout",
                                        "aborted",
                                        "invalid buffer",
                                        "not available",
                                        "invalid address",
                                        "buffer too small",
                                        "invalid index",
                                        "bad chunk data",
                                        "invalid value",
                                        "resources exhausted",
                                        "out of memory",
                                        "busy",
                                        "ambiguous"};
    size_t index = GC_ERR_ERROR - (int64_t)status;
    return index < COUNT_OF(names) ? names[index] : "the vendor's error";
}

static ArvDeviceError code_of(int32_t status)
{
    switch (status) {
    case GC_ERR_TIMEOUT:
        return ARV_DEVICE_ERROR_TIMEOUT;
    case GC_ERR_BUSY:
        return ARV_DEVICE_ERROR_PROTOCOL_ERROR_BUSY;
    case GC_ERR_RESOURCE_IN_USE:
    case GC_ERR_ACCESS_DENIED:
        return ARV_DEVICE_ERROR_PROTOCOL_ERROR_ACCESS_DENIED;
    default:
        return ARV_DEVICE_ERROR_PROTOCOL_ERROR;
    }
}

bool producer_check(const struct gentl_api *api, int32_t status, const char *name, GError **error)
{
    if (status == GC_ERR_SUCCESS)
        return true;
    char text[1024] = "";
    int32_t last = 0;
    bool told = GENTL_CALL(api, GCGetLastError, &last, GENTL_TEXT(text)) == GC_ERR_SUCCESS &&
                last == status && *text;
    text_make_printable(text);
    g_set_error(error, ARV_DEVICE_ERROR, code_of(status), "%s: %s (%d)%s%s", name, name_of(status),
                status, told ? ": " : "", told ? text : "");
    return false;
}

static struct producer *load(const char *path, GError **error)
{
    for (GSList *each = loaded; each; each = each->next)
        if (strcmp(((struct producer *)each->data)->path, path) == 0)
            return each->data;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library || !dlsym(library, "GCInitLib")) {
        g_set_error(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_NOT_FOUND,
                    library ? "not a GenTL producer (%s)" : "cannot be loaded (%s)", dlerror());
        return NULL;
    }
    struct producer *producer = g_new0(struct producer, 1);
    producer->path = g_strdup(path);
#define LOOK_UP(name, ...) producer->api.name = dlsym(library, #name);
    GENTL_FUNCTIONS(LOOK_UP)
    loaded = g_slist_prepend(loaded, producer);
    return producer;
}

static bool start(struct producer *producer, GError **error)
{
    const struct gentl_api *api = &producer->api;
    if (!GENTL_TRY(api, error, GCInitLib, ))
        return false;
    if (GENTL_TRY(api, error, TLOpen, &producer->system))
        return true;
    GENTL_CALL(api, GCCloseLib, );
    return false;
}

struct producer *producer_acquire(const char *path, GError **error)
{
    struct producer *producer = load(path, error);
    if (!producer || (!producer->users && !start(producer, error)))
        return NULL;
    producer->users++;
    return producer;
}

void producer_release(struct producer *producer)
{
    if (--producer->users)
        return;
    GENTL_CALL(&producer->api, TLClose, producer->system);
    GENTL_CALL(&producer->api, GCCloseLib, );
}

struct interface *interface_acquire(struct producer *producer, uint32_t index, GError **error)
{
    const struct gentl_api *api = &producer->api;
    struct interface new = {producer, .users = 1};
    if (!GENTL_TRY(api, error, TLGetInterfaceID, producer->system, index, GENTL_TEXT(new.id)))
        return NULL;
    for (GSList *each = producer->interfaces; each; each = each->next) {
        struct interface *open = each->data;
        if (strcmp(open->id, new.id) == 0) {
            open->users++;
            return open;
        }
    }
    if (!GENTL_TRY(api, error, TLOpenInterface, producer->system, new.id, &new.handle))
        return NULL;
    producer->users++;
    producer->interfaces = g_slist_prepend(producer->interfaces, g_memdup2(&new, sizeof new));
    return producer->interfaces->data;
}

void interface_release(struct interface *interface)
{
    if (--interface->users)
        return;
    struct producer *producer = interface->producer;
    GENTL_CALL(&producer->api, IFClose, interface->handle);
    producer->interfaces = g_slist_remove(producer->interfaces, interface);
    g_free(interface);
    producer_release(producer);
}
