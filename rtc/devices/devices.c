#include "rtc/devices/devices.h"

#include "base/core/common.h"
#include "base/core/text.h"
#include "base/os/udp.h"
#include "config/suggest.h"
#include "sim/sim.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct aortc_camera_driver no_camera = {.name = DEVICES_NO_CAMERA};

static bool same_in_any_case(const char *one, const char *other)
{
    return strcasecmp(one, other) == 0;
}

static const struct camera_row cameras[] = {
    {.driver = &sim_camera_driver},
    {.driver = &camera_file_driver},
    {&camera_udp_driver, "listen", .same_device = udp_addresses_clash},
    {&camera_aravis_driver, "address", .same_device = same_in_any_case, .genicam = true},
    {&camera_gentl_driver, "device", "producer", .genicam = true},
    {.driver = &camera_shm_driver},
    {.driver = &no_camera}, /* the last, and only for callers that supply the frames */
};

static const struct aortc_mirror_driver *const mirrors[] = {
    &mirror_null_driver, &sim_mirror_driver,   &mirror_udp_driver, &mirror_shm_driver,
    &mirror_mmap_driver, &mirror_alpao_driver, &mirror_bmc_driver};

enum { CAMERAS = COUNT_OF(cameras), MIRRORS = sizeof mirrors / sizeof(void *) };

struct camera_row devices_camera_row(const struct aortc_camera_driver *driver)
{
    for (size_t i = 0; i < CAMERAS; i++)
        if (cameras[i].driver == driver)
            return cameras[i];
    return (struct camera_row){0};
}

/* A driver's own keys, and the section that they are in. */
struct key_list {
    const char *section;
    const struct aortc_key *keys;
    size_t count;
};

static struct key_list camera_keys(const struct camera_device *camera)
{
    const struct aortc_camera_driver *driver = camera->camera.driver;
    return (struct key_list){camera->section, driver->keys, driver->key_count};
}

static struct key_list mirror_keys(const struct mirror_device *mirror)
{
    return (struct key_list){mirror->section, mirror->driver->keys, mirror->driver->key_count};
}

/* `known` holds the drivers' names as keys, which is what the spelling aid takes. */
static int find_built_in(const char *name, const struct config_key *known, size_t count,
                         struct error *error)
{
    char list[256] = "";
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, known[i].name) == 0)
            return (int)i;
        text_append(list, sizeof list, "%s, ", known[i].name);
    }
    const struct config_key *meant = suggest_key(known, count, "", name);
    if (meant)
        error_input(error, "there is no driver \"%s\"; did you mean %s?", name, meant->name);
    else
        error_input(error, "there is no driver \"%s\"; use %sor a plugin's path, such as ./%s.so",
                    name, list, name);
    return -1;
}

const struct aortc_camera_driver *devices_find_camera(const char *name, bool optional,
                                                      struct error *error)
{
    if (name[0] == '/')
        return camera_load_plugin(name, error);
    struct config_key known[CAMERAS];
    for (size_t i = 0; i < CAMERAS; i++)
        known[i] = (struct config_key){.section = "", .name = cameras[i].driver->name};
    int index = find_built_in(name, known, CAMERAS - !optional, error);
    return index < 0 ? NULL : cameras[index].driver;
}

const struct aortc_mirror_driver *devices_find_mirror(const char *name, struct error *error)
{
    if (name[0] == '/')
        return mirror_load_plugin(name, error);
    struct config_key known[MIRRORS];
    for (size_t i = 0; i < MIRRORS; i++)
        known[i] = (struct config_key){.section = "", .name = mirrors[i]->name};
    int index = find_built_in(name, known, MIRRORS, error);
    return index < 0 ? NULL : mirrors[index];
}

static void widen_missing_range(struct config_key *key)
{
    bool whole = key->type == CONFIG_INTEGER;
    if (key->min != 0 || key->max != 0 || !(whole || key->type == CONFIG_NUMBER))
        return;
    key->min = whole ? (double)INT_MIN : -FLT_MAX;
    key->max = whole ? (double)INT_MAX : FLT_MAX;
}

struct config_key devices_config_key(const char *section, const struct aortc_key *key)
{
    static const enum config_type types[] = {[AORTC_KEY_INTEGER] = CONFIG_INTEGER,
                                             [AORTC_KEY_NUMBER] = CONFIG_NUMBER,
                                             [AORTC_KEY_SWITCH] = CONFIG_SWITCH,
                                             [AORTC_KEY_TEXT] = CONFIG_TEXT,
                                             [AORTC_KEY_PATH] = CONFIG_PATH};
    struct config_key entry = {
        section,  key->name, types[key->type],           key->fallback,     key->min,
        key->max, key->unit, .required = !key->fallback, .live = key->live, .help = key->help};
    widen_missing_range(&entry);
    return entry;
}

static bool add_keys(struct config *config, struct key_list list, bool can_set, struct error *error)
{
    if (list.count > DEVICES_MAX_KEYS)
        return error_input(error, "the %s driver declares %zu keys; at most %d are possible",
                           list.section, list.count, DEVICES_MAX_KEYS);
    for (size_t i = 0; i < list.count; i++) {
        const struct aortc_key *key = &list.keys[i];
        if ((size_t)key->type > AORTC_KEY_PATH)
            return error_input(error, "the driver's key %s.%s has a type that aortc does not know",
                               list.section, key->name);
        struct config_key entry = devices_config_key(list.section, key);
        entry.live &= can_set;
        if (!config_add_keys(config, &entry, 1, error))
            return false;
    }
    return true;
}

static bool add_camera(struct camera_device *camera, struct config *config, const char *section,
                       bool optional, struct error *error)
{
    struct config_name key = config_name(section, "driver");
    *camera = (struct camera_device){
        section,
        {.driver = devices_find_camera(config_text(config, key.text), optional, error)},
        .width = config_integer(config, CONFIG_KEY(section, "width")),
        .height = config_integer(config, CONFIG_KEY(section, "height"))};
    return camera->camera.driver
               ? add_keys(config, camera_keys(camera), camera->camera.driver->set, error)
               : config_blame(config, key.text, error);
}

static bool add_mirror(struct mirror_device *mirror, struct config *config, const char *section,
                       struct error *error)
{
    struct config_name key = config_name(section, "driver");
    *mirror = (struct mirror_device){
        .section = section,
        .driver = devices_find_mirror(config_text(config, key.text), error),
        .actuators = config_integer(config, CONFIG_KEY(section, "actuators"))};
    return mirror->driver ? add_keys(config, mirror_keys(mirror), false, error)
                          : config_blame(config, key.text, error);
}

bool devices_find(struct devices *devices, struct config *config, bool camera_optional,
                  struct error *error)
{
    sim_forget();
    devices->camera_count = config_device_count(config, CONFIG_CAMERA);
    devices->mirror_count = config_device_count(config, CONFIG_MIRROR);
    for (int i = 0; i < devices->camera_count; i++)
        if (!add_camera(&devices->cameras[i], config, config_section(config, CONFIG_CAMERA, i),
                        camera_optional, error))
            return false;
    for (int i = 0; i < devices->mirror_count; i++)
        if (!add_mirror(&devices->mirrors[i], config, config_section(config, CONFIG_MIRROR, i),
                        error))
            return false;
    return config_finish(config, error);
}

/* An index that is none of the driver's stands for the driver itself. */
static struct config_name key_name(struct key_list list, size_t index)
{
    return config_name(list.section, index < list.count ? list.keys[index].name : "driver");
}

static void gather_values(const struct config *config, struct key_list list,
                          struct aortc_value *values)
{
    for (size_t i = 0; i < list.count; i++) {
        const struct config_value *value = config_value_of(
            config, config_find(config, key_name(list, i).text, &(struct error){0}));
        values[i] = (struct aortc_value){value->number, value->text};
    }
}

static void take_error(struct error *error, enum error_kind kind, const struct aortc_error *cause)
{
    error_format(error, kind, "%.*s", (int)sizeof cause->text,
                 *cause->text ? cause->text : "the driver failed without saying why");
}

/* A setup that cannot be described is bad; a device that cannot be opened may be fine tomorrow. */
static bool blame_driver(const struct config *config, struct key_list list, enum device_step step,
                         const struct aortc_error *cause, struct error *error)
{
    take_error(error, step == DEVICE_DESCRIBE ? ERROR_INPUT : ERROR_RUNTIME, cause);
    return config_blame(config, key_name(list, cause->key).text, error);
}

static bool take_size(int *size, int found, int limit, const struct config *config, const char *key,
                      struct error *error)
{
    *size = found;
    if (found < 0 || found > limit)
        error_input(error, "the driver gives %d, but aortc takes 1 to %d", found, limit);
    else if (config_given(config, key) && found != config_integer(config, key))
        error_input(error, "the driver gives %d, not %d; correct it or leave it out", found,
                    config_integer(config, key));
    else
        return true;
    return config_blame(config, key, error);
}

bool devices_prepare_camera(struct camera_device *camera, const struct config *config,
                            enum device_step step, struct error *error)
{
    const struct aortc_camera_driver *driver = camera->camera.driver;
    struct aortc_value values[DEVICES_MAX_KEYS];
    gather_values(config, camera_keys(camera), values);
    struct aortc_camera_setup setup = {values, camera->width, camera->height};
    struct aortc_error cause = {.key = -1};
    if (step == DEVICE_OPEN ? !(camera->camera.device = driver->open(&setup, &cause))
                            : driver->describe && driver->describe(&setup, &cause))
        return blame_driver(config, camera_keys(camera), step, &cause, error);
    return take_size(&camera->width, setup.width, MAX_FRAME_SIDE, config,
                     CONFIG_KEY(camera->section, "width"), error) &&
           take_size(&camera->height, setup.height, MAX_FRAME_SIDE, config,
                     CONFIG_KEY(camera->section, "height"), error);
}

static bool open_mirror(struct mirror_device *mirror, const struct config *config,
                        struct aortc_mirror_setup *setup, struct error *error)
{
    const char *source = config_text(config, CONFIG_KEY(mirror->section, "driver"));
    const struct aortc_mirror_driver *driver = mirror->driver;
    struct aortc_error cause = {.key = -1};
    struct open_mirror *open = mirror->open = calloc(1, sizeof *open);
    if (!open)
        return error_no_memory(error);
    open->port.driver = driver;
    if (mirror_lock_take(mirror->lock, source, driver, setup, &cause) == MIRROR_LOCK_TAKEN)
        port_attach(&open->port, driver->open(setup, &cause));
    if (open->port.device && driver == &sim_mirror_driver &&
        config_switch(config, CONFIG_KEY(mirror->section, "mount")))
        sim_make_mount(open->port.device);
    return open->port.device
               ? mirror_config_write(&open->mirror_config, source, driver->key_count, setup, error)
               : blame_driver(config, mirror_keys(mirror), DEVICE_OPEN, &cause, error);
}

bool devices_prepare_mirror(struct mirror_device *mirror, const struct config *config,
                            enum device_step step, struct error *error)
{
    struct aortc_value values[DEVICES_MAX_KEYS];
    gather_values(config, mirror_keys(mirror), values);
    /* So that the guardian parks the same mirror, whatever becomes of the name server. */
    char numeric[128];
    if (step == DEVICE_OPEN && mirror->driver == &mirror_udp_driver)
        values[MIRROR_UDP_ADDRESS].text =
            udp_numeric_address(values[MIRROR_UDP_ADDRESS].text, numeric, sizeof numeric);
    struct aortc_mirror_setup setup = {values, mirror->actuators};
    struct aortc_error cause = {.key = -1};
    if (step == DEVICE_OPEN && !open_mirror(mirror, config, &setup, error))
        return false;
    if (step == DEVICE_DESCRIBE && mirror->driver->describe &&
        mirror->driver->describe(&setup, &cause))
        return blame_driver(config, mirror_keys(mirror), step, &cause, error);
    return take_size(&mirror->actuators, setup.actuators, MAX_ACTUATORS, config,
                     CONFIG_KEY(mirror->section, "actuators"), error);
}

bool devices_mirror_identity(const struct mirror_device *mirror, const struct config *config,
                             struct mirror_identity *identity)
{
    struct aortc_value values[DEVICES_MAX_KEYS];
    gather_values(config, mirror_keys(mirror), values);
    return mirror_identify(identity, config_text(config, CONFIG_KEY(mirror->section, "driver")),
                           mirror->driver, &(struct aortc_mirror_setup){values, mirror->actuators},
                           &(struct aortc_error){.key = -1}) &&
           *identity->device;
}

struct mmap_bytes *devices_mirror_bytes(const struct mirror_device *mirror,
                                        const struct config *config)
{
    struct aortc_value values[DEVICES_MAX_KEYS];
    gather_values(config, mirror_keys(mirror), values);
    return mmap_find_bytes(&(struct aortc_mirror_setup){values, mirror->actuators},
                           &(struct aortc_error){.key = -1});
}

struct device_range devices_mirror_range(const struct mirror_device *mirror,
                                         const struct config *config)
{
    struct device_range range = {-INFINITY, INFINITY};
    struct aortc_value values[DEVICES_MAX_KEYS];
    gather_values(config, mirror_keys(mirror), values);
    if (mirror->driver->range)
        mirror->driver->range(&(struct aortc_mirror_setup){values, mirror->actuators}, &range.min,
                              &range.max);
    return range;
}

bool devices_set(struct devices *devices, const struct config_change *change, struct error *error)
{
    const struct camera_device *camera = devices->cameras;
    while (strcmp(camera->section, change->key->section) != 0)
        camera++;
    const struct aortc_camera_driver *driver = camera->camera.driver;
    size_t index = 0;
    while (strcmp(driver->keys[index].name, change->key->name) != 0)
        index++;
    struct aortc_value value = {change->value.number, change->value.text};
    struct aortc_error cause = {.key = -1};
    if (driver->set(camera->camera.device, index, &value, &cause) == 0)
        return true;
    take_error(error, cause.key >= 0 ? ERROR_INPUT : ERROR_RUNTIME, &cause);
    return false;
}

/* The old handle goes first, since a device may take only one. */
static bool reopen(struct open_mirror *open, struct error *error)
{
    struct aortc_value values[DEVICES_MAX_KEYS];
    mirror_config_values(&open->mirror_config, open->port.driver->key_count, values);
    port_close(&open->port);
    void *device = mirror_config_open(&open->mirror_config, open->port.driver, values, error);
    if (device)
        port_attach(&open->port, device);
    return device;
}

bool devices_reopen_failed(const struct devices *devices, struct error *error)
{
    bool all_open = true;
    for (int i = 0; i < devices->mirror_count; i++) {
        const struct mirror_device *mirror = &devices->mirrors[i];
        struct error cause;
        if (mirror->open->port.failed && !reopen(mirror->open, &cause))
            all_open =
                error_runtime(error, "[%s] stays closed: %s. See to the device, then reset again",
                              mirror->section, cause.text);
    }
    return all_open;
}

/* Such a mirror never fails to send, so it is never closed meanwhile. */
void devices_restore_names(const struct devices *devices)
{
    for (int i = 0; i < devices->mirror_count; i++)
        if (devices->mirrors[i].driver == &mirror_shm_driver)
            mirror_shm_restore_name(devices->mirrors[i].open->port.device);
}

void devices_close(struct devices *devices)
{
    for (int i = 0; i < devices->mirror_count; i++) {
        struct open_mirror *open = devices->mirrors[i].open;
        if (open)
            port_close(&open->port);
        free(open);
    }
    for (int i = 0; i < devices->camera_count; i++) {
        const struct camera *camera = &devices->cameras[i].camera;
        if (camera->device)
            camera->driver->close(camera->device);
        pixel_map_destroy(camera->map);
    }
    *devices = (struct devices){0};
}
