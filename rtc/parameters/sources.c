#include "rtc/parameters/sources.h"

#include "base/core/log.h"
#include "config/value.h"
#include "rtc/parameters/boxes.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/method.h"
#include "rtc/parameters/offloads.h"
#include "rtc/parameters/replaced.h"
#include "rtc/parameters/sensors.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void commit(struct config *config, const char *key, const char *text, double number)
{
    struct error unused;
    struct config_change change = {.key = config_find(config, key, &unused),
                                   .value.number = number};
    snprintf(change.value.text, sizeof change.value.text, "%s", text);
    config_commit(config, &change);
}

void sources_name_file(struct config *config, struct parameter_id id, const char *path)
{
    commit(config, parameter_key(config, id).text, path, 0);
}

void sources_note_text(struct config *config, const char *key, const char *text)
{
    if (!config_given(config, key))
        commit(config, key, text, 0);
}

void sources_note_number(struct config *config, const char *key, double number)
{
    char text[32];
    snprintf(text, sizeof text, "%g", number);
    if (!config_given(config, key))
        commit(config, key, text, number);
}

void sources_current_set(const struct config *config, char folder[PATH_MAX])
{
    const char *sets = config_text(config, "service.calibration");
    char link[PATH_MAX];
    if (!sets || snprintf(link, sizeof link, "%s/" CALIBRATION_CURRENT, sets) >= PATH_MAX ||
        !realpath(link, folder))
        folder[0] = '\0';
}

bool sources_check_current(const struct config *config, struct error *error)
{
    char link[PATH_MAX + sizeof CALIBRATION_CURRENT];
    struct stat found;
    snprintf(link, sizeof link, "%s/" CALIBRATION_CURRENT,
             config_text(config, "service.calibration"));
    bool absent = lstat(link, &found) != 0 && errno != EACCES;
    return absent || access(link, X_OK) == 0 ||
           error_input(error, "the calibration set %s cannot be read (%m); %s", link,
                       errno == EACCES ? "let the service's user into its folder"
                                       : "choose another with `aortc calibrate use`");
}

enum calibration_kind sources_kind_in_set(enum parameter_kind kind)
{
    const struct parameter *row = parameter_row(kind);
    enum calibration_kind file = 0;
    while (file < CALIBRATION_KINDS &&
           (strcmp(calibration_roles[file].section, row->section) != 0 ||
            strcmp(calibration_roles[file].key, row->key) != 0))
        file++;
    return file;
}

bool sources_in_sets(enum parameter_kind kind)
{
    return sources_kind_in_set(kind) != CALIBRATION_KINDS;
}

static const char *device_name(const struct config *config, enum calibration_kind file, int device)
{
    enum config_kind owner = config_kind_of(calibration_roles[file].section);
    return owner == CONFIG_KINDS ? "" : config_device_name(config, owner, device);
}

/* The key that a set's file is for, or NULL if there is no use for it. */
static const struct config_key *key_for(const struct setup *setup, enum calibration_kind file,
                                        const char *name)
{
    struct error unused;
    char key_name[CALIBRATION_KEY_BYTES];
    calibration_key(key_name, file, name);
    const struct config_key *key = config_find(setup->config, key_name, &unused);
    return key && sensors_check_key(setup, key, &unused) &&
                   laws_take_from_set(setup->config, key) &&
                   offloads_take_from_set(setup->config, key)
               ? key
               : NULL;
}

bool sources_set_has(const struct setup *setup, struct parameter_id id, char path[PATH_MAX])
{
    enum calibration_kind file = sources_kind_in_set(id.kind);
    if (!*setup->set_folder || file == CALIBRATION_KINDS)
        return false;
    const char *name = device_name(setup->config, file, id.device);
    return calibration_path(path, setup->set_folder, file, name) && access(path, F_OK) == 0 &&
           key_for(setup, file, name);
}

static bool blame_set(const struct setup *setup, struct error *error)
{
    if (setup->running)
        return false;
    struct error cause = *error;
    error_format(error, cause.kind,
                 "the current calibration set does not suit %s: %s. To start without the set and "
                 "calibrate again, rename %s/" CALIBRATION_CURRENT,
                 config_path(setup->config), cause.text,
                 config_text(setup->config, "service.calibration"));
    return false;
}

bool sources_blame(const struct setup *setup, struct parameter_id id, struct error *error)
{
    struct config_name key = parameter_key(setup->config, id);
    const char *path = config_text(setup->config, key.text);
    bool of_set =
        path && *setup->set_folder && !strncmp(path, setup->set_folder, strlen(setup->set_folder));
    if (setup->running || (config_written(setup->config, key.text) && !of_set))
        return config_blame(setup->config, key.text, error);
    return blame_set(setup, error);
}

static bool take_number(struct setup *setup, enum calibration_kind file, int device,
                        struct error *error)
{
    char text[32];
    const char *name = device_name(setup->config, file, device);
    const struct config_key *key = key_for(setup, file, name);
    if (!key)
        return true;
    struct config_name full = config_name(key->section, key->name);
    bool written = config_written(setup->config, full.text);
    if (!written)
        replaced_forget(setup, full.text);
    else if (!replaced_by_set(setup, full.text, false))
        return true;
    double number;
    if (!calibration_read_number(setup->set_folder, file, name, &number, error))
        return false;
    if (isnan(number)) /* the others keep their values, since the defaults may be less safe */
        return file != CALIBRATION_NOISE || !config_given(setup->config, full.text) ||
               config_revert(setup->config, full.text, error);
    snprintf(text, sizeof text, "%.15g", number);
    struct config_change change = {.key = key};
    if (!value_convert(key, text, "", &change.value, error))
        return error_prefix(error, "%s/%s%s%s.fits: ", setup->set_folder,
                            calibration_roles[file].name, *name ? "." : "", name);
    config_commit(setup->config, &change);
    return true;
}

bool sources_take_numbers(struct setup *setup, struct error *error)
{
    for (enum calibration_kind file = 0; file < CALIBRATION_KINDS; file++) {
        enum config_kind owner = config_kind_of(calibration_roles[file].section);
        int devices = owner == CONFIG_KINDS ? 1 : config_device_count(setup->config, owner);
        for (int device = 0; calibration_roles[file].is_number && device < devices; device++)
            if (!take_number(setup, file, device, error))
                return blame_set(setup, error);
    }
    return true;
}

/* New boxes took it out of use, and their set has nothing in its place yet. */
static bool is_for_older_boxes(const struct setup *setup, struct parameter_id id, const char *key)
{
    bool joined = parameter_owner(id.kind) == CONFIG_KINDS, older = false;
    for (int sensor = 0; sensor < config_device_count(setup->config, CONFIG_SENSOR); sensor++) {
        char boxes[PATH_MAX];
        older |= (joined || sensor == id.device) &&
                 sources_set_has(setup, (struct parameter_id){PARAMETER_BOXES, sensor}, boxes) &&
                 replaced_is_older(setup, key, boxes);
    }
    return older && calibration_roles[sources_kind_in_set(id.kind)].needs_geometry;
}

/* `calibrate control` saves modes even where it leaves the user's own in use. */
static void keep_configured(struct setup *setup, struct parameter_id id, const char *key,
                            const char *path)
{
    log_warning("%s is named in the configuration, so the calibration set's %s is not used", key,
                path);
    if (id.kind != PARAMETER_MODES && replaced_is_older(setup, key, path))
        json_object_set_new(setup->outdated, key, json_from_text(config_text(setup->config, key)));
}

static void take_array(struct setup *setup, struct parameter_id id)
{
    struct config *config = setup->config;
    struct config_name key = parameter_key(config, id), giver = key;
    const char *drawn = id.kind == PARAMETER_BOXES ? boxes_drawing_key(config, id.device) : NULL;
    if (drawn)
        giver = config_name(config_section(config, CONFIG_SENSOR, id.device), drawn);
    char path[PATH_MAX];
    bool in_set = sources_set_has(setup, id, path);
    if (!config_given(config, giver.text)) {
        replaced_forget(setup, key.text);
        if (in_set)
            sources_name_file(config, id, path);
    } else if (config_in_file(config, giver.text) && replaced_by_set(setup, key.text, drawn)) {
        if (!in_set && !is_for_older_boxes(setup, id, key.text))
            return;
        log_info("a later calibration has replaced the configuration's %s", giver.text);
        sources_name_file(config, id, in_set ? path : "");
    } else if (in_set) {
        keep_configured(setup, id, giver.text, path);
    }
}

bool sources_take_set(struct setup *setup, struct error *error)
{
    struct config *config = setup->config;
    if (!sources_check_current(config, error))
        log_warning("going on uncalibrated: %s", error->text);
    sources_current_set(config, setup->set_folder);
    if (!calibration_check_set(setup->set_folder, error))
        return blame_set(setup, error);
    setup->configured = json_array();
    setup->outdated = json_object();
    FOR_EACH_PARAMETER (id, config) {
        if (sources_in_sets(id.kind))
            take_array(setup, id);
        if (id.kind == PARAMETER_MATRIX && !method_follow_matrix(config, error))
            return false;
    }
    return sources_take_numbers(setup, error);
}

void sources_list_outdated(const struct setup *setup, json_t *warnings)
{
    const char *key;
    json_t *file;
    json_object_foreach (setup->outdated, key, file) {
        const char *in_use = config_text(setup->config, key);
        if (in_use && strcmp(in_use, json_string_value(file)) == 0)
            json_array_append_new(
                warnings,
                json_sprintf(
                    "%s is the configuration's, and older than the calibration set's; `aortc "
                    "calibrate use current` takes the set's",
                    key));
    }
}
