#include "rtc/control/devices.h"

#include "base/common.h"
#include "config/suggest.h"
#include "mirror/lock.h"
#include "sim/sim.h"

#include <stdio.h>
#include <string.h>

static const struct aortc_camera_driver no_camera = {.name = DEVICES_NO_CAMERA};

enum { CAMERAS = 4, MIRRORS = 3 };

/* The last is only for callers that supply the frames. */
static const struct aortc_camera_driver *const cameras[CAMERAS] = {
    &sim_camera_driver, &camera_file_driver, &camera_udp_driver, &no_camera};
static const struct aortc_mirror_driver *const mirrors[MIRRORS] = {
    &mirror_null_driver, &sim_mirror_driver, &mirror_udp_driver};

/* A driver's own keys, and the section that they are in. */
struct key_list {
    const char *section;
    const struct aortc_key *keys;
    size_t count;
};

static struct key_list camera_keys(const struct devices *devices)
{
    const struct aortc_camera_driver *driver = devices->camera.driver;
    return (struct key_list){"camera", driver->keys, driver->key_count};
}

static struct key_list mirror_keys(const struct devices *devices)
{
    const struct aortc_mirror_driver *driver = devices->mirror.driver;
    return (struct key_list){"mirror", driver->keys, driver->key_count};
}

/* `known` holds the drivers' names as keys, which is what the spelling aid takes. */
static int find_built_in(const char *name, const struct config_key *known, size_t count,
                         struct error *error)
{
    char list[256] = "";
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, known[i].name) == 0)
            return (int)i;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s, ", known[i].name);
    }
    const struct config_key *meant = suggest_key(known, count, "", name);
    if (meant)
        error_input(error, "there is no driver \"%s\"; did you mean %s?", name, meant->name);
    else
        error_input(error, "there is no driver \"%s\"; use %sor a plugin's path, such as ./%s.so",
                    name, list, name);
    return -1;
}

static const struct aortc_camera_driver *find_camera(const char *name, bool optional,
                                                     struct error *error)
{
    if (name[0] == '/')
        return camera_load_plugin(name, error);
    struct config_key known[CAMERAS];
    for (size_t i = 0; i < CAMERAS; i++)
        known[i] = (struct config_key){.section = "", .name = cameras[i]->name};
    int index = find_built_in(name, known, CAMERAS - !optional, error);
    return index < 0 ? NULL : cameras[index];
}

static const struct aortc_mirror_driver *find_mirror(const char *name, struct error *error)
{
    if (name[0] == '/')
        return mirror_load_plugin(name, error);
    struct config_key known[MIRRORS];
    for (size_t i = 0; i < MIRRORS; i++)
        known[i] = (struct config_key){.section = "", .name = mirrors[i]->name};
    int index = find_built_in(name, known, MIRRORS, error);
    return index < 0 ? NULL : mirrors[index];
}

static bool add_keys(struct config *config, struct key_list list, bool can_set, struct error *error)
{
    static const enum config_type types[] = {[AORTC_KEY_INTEGER] = CONFIG_INTEGER,
                                             [AORTC_KEY_NUMBER] = CONFIG_NUMBER,
                                             [AORTC_KEY_SWITCH] = CONFIG_SWITCH,
                                             [AORTC_KEY_TEXT] = CONFIG_TEXT,
                                             [AORTC_KEY_PATH] = CONFIG_PATH};
    if (list.count > DEVICES_MAX_KEYS)
        return error_input(error, "the %s driver declares %zu keys; at most %d are possible",
                           list.section, list.count, DEVICES_MAX_KEYS);
    for (size_t i = 0; i < list.count; i++) {
        const struct aortc_key *key = &list.keys[i];
        if ((size_t)key->type >= COUNT_OF(types))
            return error_input(error, "the driver's key %s.%s has a type that aortc does not know",
                               list.section, key->name);
        struct config_key entry = {list.section,
                                   key->name,
                                   types[key->type],
                                   key->fallback,
                                   key->min,
                                   key->max,
                                   key->unit,
                                   .required = !key->fallback,
                                   .live = key->live && can_set,
                                   .help = key->help};
        if (!config_add_keys(config, &entry, 1, error))
            return false;
    }
    return true;
}

bool devices_find(struct devices *devices, struct config *config, bool camera_optional,
                  struct error *error)
{
    sim_forget();
    devices->width = config_integer(config, "camera.width");
    devices->height = config_integer(config, "camera.height");
    devices->actuators = config_integer(config, "mirror.actuators");
    devices->camera.driver =
        find_camera(config_text(config, "camera.driver"), camera_optional, error);
    if (!devices->camera.driver)
        return config_blame(config, "camera.driver", error);
    devices->mirror.driver = find_mirror(config_text(config, "mirror.driver"), error);
    if (!devices->mirror.driver)
        return config_blame(config, "mirror.driver", error);
    return add_keys(config, camera_keys(devices), devices->camera.driver->set, error) &&
           add_keys(config, mirror_keys(devices), false, error) && config_finish(config, error);
}

struct key_name {
    char text[256];
};

/* An index that is none of the driver's stands for the driver itself. */
static struct key_name key_name(struct key_list list, size_t index)
{
    struct key_name name;
    snprintf(name.text, sizeof name.text, "%s.%s", list.section,
             index < list.count ? list.keys[index].name : "driver");
    return name;
}

static void gather_values(const struct config *config, struct key_list list,
                          struct aortc_value *values)
{
    for (size_t i = 0; i < list.count; i++) {
        struct key_name name = key_name(list, i);
        const char *text = config_text(config, name.text);
        values[i] = (struct aortc_value){config_number(config, name.text), text ? text : ""};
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

bool devices_prepare_camera(struct devices *devices, const struct config *config,
                            enum device_step step, struct error *error)
{
    struct camera *camera = &devices->camera;
    struct aortc_value values[DEVICES_MAX_KEYS];
    gather_values(config, camera_keys(devices), values);
    struct aortc_camera_setup setup = {values, devices->width, devices->height};
    struct aortc_error cause = {.key = -1};
    if (step == DEVICE_OPEN)
        camera->device = camera->driver->open(&setup, &cause);
    if (step == DEVICE_OPEN ? !camera->device
                            : camera->driver->describe && camera->driver->describe(&setup, &cause))
        return blame_driver(config, camera_keys(devices), step, &cause, error);
    return take_size(&devices->width, setup.width, MAX_FRAME_SIDE, config, "camera.width", error) &&
           take_size(&devices->height, setup.height, MAX_FRAME_SIDE, config, "camera.height",
                     error);
}

bool devices_prepare_mirror(struct devices *devices, const struct config *config,
                            enum device_step step, struct error *error)
{
    struct mirror *mirror = &devices->mirror;
    struct aortc_value values[DEVICES_MAX_KEYS];
    gather_values(config, mirror_keys(devices), values);
    struct aortc_mirror_setup setup = {values, devices->actuators};
    struct aortc_error cause = {.key = -1};
    if (step == DEVICE_OPEN &&
        mirror_lock_take(devices->mirror_lock, config_text(config, "mirror.driver"), mirror->driver,
                         &setup, &cause) == MIRROR_LOCK_TAKEN)
        mirror->device = mirror->driver->open(&setup, &cause);
    if (step == DEVICE_OPEN ? !mirror->device
                            : mirror->driver->describe && mirror->driver->describe(&setup, &cause))
        return blame_driver(config, mirror_keys(devices), step, &cause, error);
    return take_size(&devices->actuators, setup.actuators, MAX_ACTUATORS, config,
                     "mirror.actuators", error);
}

bool devices_set(struct devices *devices, const struct config_change *change, struct error *error)
{
    const struct aortc_camera_driver *driver = devices->camera.driver;
    size_t index = 0;
    while (strcmp(driver->keys[index].name, change->key->name) != 0)
        index++;
    struct aortc_value value = {change->value.number, change->value.text};
    struct aortc_error cause = {.key = -1};
    if (driver->set(devices->camera.device, index, &value, &cause) == 0)
        return true;
    take_error(error, cause.key >= 0 ? ERROR_INPUT : ERROR_RUNTIME, &cause);
    return false;
}

bool devices_write_recipe(const struct devices *devices, const struct config *config,
                          struct mirror_recipe *recipe, struct error *error)
{
    struct key_list list = mirror_keys(devices);
    struct aortc_value values[DEVICES_MAX_KEYS];
    gather_values(config, list, values);
    snprintf(recipe->driver, sizeof recipe->driver, "%s", config_text(config, "mirror.driver"));
    recipe->actuators = devices->actuators;
    for (size_t i = 0, used = 0; i < list.count; i++) {
        size_t bytes = strlen(values[i].text) + 1;
        if (bytes > sizeof recipe->texts - used)
            return error_input(error, "the mirror driver's keys hold more than %zu bytes in all",
                               sizeof recipe->texts);
        memcpy(recipe->texts + used, values[i].text, bytes);
        used += bytes;
        recipe->numbers[i] = values[i].number;
    }
    return true;
}

static bool unpack_values(const struct mirror_recipe *recipe, size_t count,
                          struct aortc_value *values)
{
    for (size_t i = 0, used = 0; i < count; i++) {
        const char *text = recipe->texts + used;
        if (i == DEVICES_MAX_KEYS || !memchr(text, '\0', sizeof recipe->texts - used))
            return false;
        values[i] = (struct aortc_value){recipe->numbers[i], text};
        used += strlen(text) + 1;
    }
    return true;
}

const struct aortc_mirror_driver *devices_read_recipe(const struct mirror_recipe *recipe,
                                                      struct aortc_value values[DEVICES_MAX_KEYS],
                                                      struct error *error)
{
    if (memchr(recipe->driver, '\0', sizeof recipe->driver) && recipe->actuators >= 0 &&
        recipe->actuators <= MAX_ACTUATORS) {
        const struct aortc_mirror_driver *driver = find_mirror(recipe->driver, error);
        if (!driver || unpack_values(recipe, driver->key_count, values))
            return driver;
    }
    error_runtime(error, "its description of the driver is damaged");
    return NULL;
}

void devices_close(struct devices *devices)
{
    if (devices->mirror.device)
        devices->mirror.driver->close(devices->mirror.device);
    if (devices->camera.device)
        devices->camera.driver->close(devices->camera.device);
    devices->mirror.device = devices->camera.device = NULL;
}
