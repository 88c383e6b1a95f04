#include "camera/gentl/search.h"

#include "base/core/log.h"
#include "base/core/text.h"
#include "base/os/isolation.h"
#include "base/os/plugin.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define LOOK_MS 1000 /* for which a producer may wait for answers, on each interface */

static void add_file(GPtrArray *paths, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real) && !g_ptr_array_find_with_equal_func(paths, real, g_str_equal, NULL))
        g_ptr_array_add(paths, g_strdup(real));
}

static int is_producer(const struct dirent *entry)
{
    const char *ending = strrchr(entry->d_name, '.');
    return ending && strcasecmp(ending, ".cti") == 0;
}

static void add_place(GPtrArray *paths, const char *place)
{
    struct dirent **entries = NULL;
    int count = scandir(place, &entries, is_producer, alphasort);
    if (count < 0 && errno == ENOTDIR)
        add_file(paths, place);
    for (int i = 0; i < count; i++) {
        g_autofree char *path = g_build_filename(place, entries[i]->d_name, NULL);
        add_file(paths, path);
        free(entries[i]);
    }
    free((void *)entries);
}

GPtrArray *search_producers(const char *producer, struct aortc_error *error)
{
    const char *variable = getenv(GENTL_PATH_VARIABLE);
    g_auto(GStrv) places = g_strsplit(variable && !*producer ? variable : "", ":", 0);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    add_place(paths, producer);
    for (char **place = places; *place; place++)
        add_place(paths, *place);
    if (paths->len)
        return g_steal_pointer(&paths);
    if (*producer)
        (void)plugin_error(error, GENICAM_PRODUCER, "%s: %s", producer,
                           access(producer, R_OK) ? strerror(errno)
                                                  : "there is no .cti file in it");
    else
        (void)plugin_error(error, GENICAM_PRODUCER,
                           "name the vendor's .cti file, since " GENTL_PATH_VARIABLE " %s%s",
                           *places ? "has none: " : "is not set", *places ? variable : "");
    return NULL;
}

static void forget(void *entry)
{
    interface_release(((struct listed_device *)entry)->interface);
    g_free(entry);
}

static void ask(const struct listed_device *device, int32_t what, char text[GENICAM_ID_BYTES])
{
    const struct interface *interface = device->interface;
    if (GENTL_CALL(&interface->producer->api, IFGetDeviceInfo, interface->handle, device->id, what,
                   &(int32_t){0}, text, &(size_t){GENICAM_ID_BYTES - 1}) != GC_ERR_SUCCESS)
        *text = '\0';
}

/* A camera on a network may be seen from several interfaces. The ids of different grabbers'
 * devices may be alike too, and only a serial number tells these cases apart. */
static gboolean is_same(const void *first, const void *second)
{
    const struct listed_device *a = first, *b = second;
    return a->interface->producer == b->interface->producer && strcmp(a->id, b->id) == 0 &&
           *a->serial && strcmp(a->serial, b->serial) == 0;
}

static bool list_interface(GPtrArray *devices, struct interface *interface, GError **error)
{
    const struct gentl_api *api = &interface->producer->api;
    uint32_t count = 0;
    if (!GENTL_TRY(api, error, IFUpdateDeviceList, interface->handle, &(uint8_t){0}, LOOK_MS) ||
        !GENTL_TRY(api, error, IFGetNumDevices, interface->handle, &count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        struct listed_device device = {.interface = interface};
        if (!GENTL_TRY(api, error, IFGetDeviceID, interface->handle, i, GENTL_TEXT(device.id)))
            return false;
        ask(&device, DEVICE_INFO_SERIAL_NUMBER, device.serial);
        ask(&device, DEVICE_INFO_USER_DEFINED_NAME, device.user_name);
        ask(&device, DEVICE_INFO_VENDOR, device.vendor);
        ask(&device, DEVICE_INFO_MODEL, device.model);
        ask(&device, DEVICE_INFO_TLTYPE, device.link);
        if (g_ptr_array_find_with_equal_func(devices, &device, is_same, NULL))
            continue;
        interface->users++;
        g_ptr_array_add(devices, g_memdup2(&device, sizeof device));
    }
    return true;
}

static void note(GPtrArray *failures, const char *path, GError **cause)
{
    if (*cause)
        g_ptr_array_add(failures, g_strdup_printf("%s: %s", path, (*cause)->message));
    g_clear_error(cause);
}

static void list_producer(GPtrArray *devices, const char *path, GPtrArray *failures)
{
    GError *cause = NULL;
    struct producer *producer = producer_acquire(path, &cause);
    uint32_t count = 0;
    if (producer && GENTL_TRY(&producer->api, &cause, TLUpdateInterfaceList, producer->system,
                              &(uint8_t){0}, LOOK_MS))
        GENTL_TRY(&producer->api, &cause, TLGetNumInterfaces, producer->system, &count);
    note(failures, path, &cause);
    for (uint32_t i = 0; i < count; i++) {
        isolation_beat();
        struct interface *interface = interface_acquire(producer, i, &cause);
        if (interface) {
            list_interface(devices, interface, &cause);
            interface_release(interface);
        }
        note(failures, path, &cause);
    }
    if (producer)
        producer_release(producer);
}

GPtrArray *search_devices(const GPtrArray *paths, GPtrArray *failures)
{
    GPtrArray *devices = g_ptr_array_new_with_free_func(forget);
    for (guint i = 0; i < paths->len; i++)
        list_producer(devices, paths->pdata[i], failures);
    return devices;
}

/* One that has devices is left open: it may be the one wanted, even if it crashes as it closes. */
static void list_and_abandon(const void *path)
{
    list_producer(g_ptr_array_new(), path, g_ptr_array_new());
}

/* "" if it survives, or cannot be tried. */
static char *try_in_child(const char *path)
{
    struct error death = {0};
    isolation_run(list_and_abandon, path, &death, &(struct error){0});
    if (death.kind)
        log_warning("%s: the producer %s, and is passed over", path, death.text);
    return g_strdup(death.text);
}

void search_drop_deadly(GPtrArray *paths, bool named, GPtrArray *failures)
{
    static GHashTable *deaths; /* by path; a library that is in use must not run in a fork */
    if (!deaths)
        deaths = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < paths->len;) {
        const char *path = paths->pdata[i];
        char *death = g_hash_table_lookup(deaths, path);
        if (!death)
            g_hash_table_insert(deaths, g_strdup(path), death = named ? "" : try_in_child(path));
        if (*death) {
            g_ptr_array_add(failures, g_strdup_printf("%s: the producer %s", path, death));
            g_ptr_array_remove_index(paths, i);
        } else {
            i++;
        }
    }
}

/* 0 if it is not the one. A calibration holds for one camera, so a connection that is made again
 * goes by the serial number: an id may be that of a socket, which may have changed. */
static int fit(const struct listed_device *device, const struct genicam_settings *settings)
{
    const char *name = settings->address;
    bool id = strcmp(device->id, name) == 0;
    if (settings->identified && *settings->serial)
        return strcmp(device->serial, settings->serial) == 0 ? 1 + id : 0;
    if (settings->identified)
        return id;
    return id ? 2
              : !*name || strcmp(device->serial, name) == 0 || strcmp(device->user_name, name) == 0;
}

static void say_what_there_is(const GPtrArray *devices, const GPtrArray *failures,
                              struct aortc_error *error)
{
    for (guint i = 0; i < devices->len; i++) {
        const struct listed_device *device = devices->pdata[i];
        text_append(error->text, sizeof error->text, "%s%s (serial \"%s\", %s)",
                    i ? ", " : "; there is ", device->id, device->serial,
                    strrchr(device->interface->producer->path, '/') + 1);
    }
    for (guint i = 0; i < failures->len; i++)
        text_append(error->text, sizeof error->text, "; %s", (const char *)failures->pdata[i]);
    text_make_printable(error->text);
}

const struct listed_device *search_choose(const GPtrArray *devices, const GPtrArray *failures,
                                          const struct genicam_settings *settings,
                                          struct aortc_error *error)
{
    const struct listed_device *best = NULL;
    int best_fit = 0, equals = 0;
    for (guint i = 0; i < devices->len; i++) {
        int own_fit = fit(devices->pdata[i], settings);
        if (own_fit > best_fit) {
            best = devices->pdata[i];
            best_fit = own_fit;
            equals = 0;
        }
        equals += best && own_fit == best_fit;
    }
    if (equals == 1)
        return best;
    if (best)
        (void)plugin_error(error, GENICAM_DEVICE, "%d devices fit; name one with device%s", equals,
                           *settings->producer ? "" : " and producer");
    else if (devices->len)
        (void)plugin_error(error, GENICAM_DEVICE, "no device is %s",
                           settings->identified && *settings->serial ? settings->serial
                                                                     : settings->address);
    else
        (void)plugin_error(error, failures->len ? GENICAM_PRODUCER : GENICAM_DEVICE,
                           "found no device%s",
                           failures->len ? "" : "; check the camera's power and its cable");
    say_what_there_is(devices, failures, error);
    return NULL;
}
