#include "rtc/parameters/source_files.h"

#include "base/core/hash.h"
#include "base/files/array_name.h"
#include "base/files/dark_settings.h"
#include "rtc/parameters/boxes.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/sensors.h"
#include "rtc/parameters/sources.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Changes when the file does. */
static uint64_t file_identity(const char *path)
{
    struct stat file;
    if (stat(array_name_split(path).file, &file) != 0)
        return 0;
    uint64_t hash = hash_bytes(HASH_START, &file.st_ino, sizeof file.st_ino);
    hash = hash_bytes(hash, &file.st_size, sizeof file.st_size);
    return hash_bytes(hash, &file.st_mtim, sizeof file.st_mtim);
}

bool source_files_read(struct setup *setup, struct parameter_id id, struct error *error)
{
    const char *path = parameter_path(setup->config, id);
    if (setup->notes[id.kind][id.device].from_memory)
        return true;
    setup->notes[id.kind][id.device].identity = path ? file_identity(path) : 0;
    return !path || laws_defer(setup, id.kind, path) ||
           arrays_read(setup_array(setup, id), path, id.kind, error) ||
           sources_blame(setup, id, error);
}

/* The hash that the array's GEOMETRY card must have, or NULL if it suits any boxes. */
static const char *wanted_hash(const struct geometry *geometry, struct parameter_id id)
{
    enum calibration_kind file = sources_kind_in_set(id.kind);
    if (file == CALIBRATION_KINDS || !calibration_roles[file].needs_geometry)
        return NULL;
    return parameter_owner(id.kind) == CONFIG_SENSOR ? geometry->sensors[id.device].hash.text
                                                     : geometry->hash.text;
}

static void read_cards(struct setup *setup, struct parameter_id id, const char *path)
{
    char *stamp =
        path && wanted_hash(&setup->geometry, id) ? calibration_card(path, CARD_GEOMETRY) : NULL;
    setup->notes[id.kind][id.device].stamped = stamp;
    free(stamp);
    if (id.kind == PARAMETER_MODE_GAINS)
        setup->tuned_gain = path ? fmax(calibration_card_number(path, CARD_LOOP_GAIN), 0) : 0;
    if (id.kind != PARAMETER_DARK)
        return;
    char *settings = path ? calibration_card(path, CARD_CAMERA) : NULL;
    bool fits = settings && strlen(settings) < sizeof *setup->dark_settings;
    snprintf(setup->dark_settings[id.device], sizeof *setup->dark_settings, "%s",
             fits ? settings : "");
    free(settings);
}

bool source_files_accept(struct setup *setup, struct parameter_id id, struct error *error)
{
    const char *path = parameter_path(setup->config, id);
    if (setup->notes[id.kind][id.device].from_memory)
        return arrays_fit(setup_array(setup, id), "the array", id, &setup->geometry, error) ||
               sources_blame(setup, id, error);
    bool deferred = path && !setup_array(setup, id)->values && laws_defer(setup, id.kind, path);
    read_cards(setup, id, path);
    return !path ||
           (calibration_check(path, wanted_hash(&setup->geometry, id), error) &&
            (deferred || arrays_fit(setup_array(setup, id), path, id, &setup->geometry, error))) ||
           sources_blame(setup, id, error);
}

bool source_files_read_again(const struct setup *setup, struct parameter_id id, struct array *array,
                             struct error *error)
{
    const char *path = parameter_path(setup->config, id);
    if (file_identity(path) != setup->notes[id.kind][id.device].identity)
        error_input(error,
                    "%s is needed again, but it has changed or gone since it was loaded; set this "
                    "key again first",
                    path);
    else if (arrays_read(array, path, id.kind, error) &&
             arrays_fit(array, path, id, &setup->geometry, error))
        return true;
    array_free(array);
    return sources_blame(setup, id, error);
}

bool source_files_load_boxes(struct setup *setup, int sensor, struct error *error)
{
    struct parameter_id id = {PARAMETER_BOXES, sensor};
    bool loaded =
        parameter_path(setup->config, id)
            ? source_files_read(setup, id, error) && source_files_accept(setup, id, error)
            : boxes_draw(setup_array(setup, id), setup->config, sensor, &setup->geometry, error);
    return loaded && sensors_lay_out(setup, sensor, error);
}

bool source_files_dark_is_stale(const struct setup *setup, int sensor, struct error *warning)
{
    const struct config *config = setup->config;
    const char *saved = setup->dark_settings[sensor];
    int camera = setup->geometry.sensors[sensor].camera;
    char *dump = *saved ? config_dump(config) : NULL, change[256];
    char *now =
        dump ? dark_settings_of(dump, config_device_name(config, CONFIG_CAMERA, camera)) : NULL;
    bool stale = now && dark_settings_differ(saved, now, change, sizeof change);
    if (stale)
        error_format(warning, ERROR_INPUT,
                     "%s was taken with other settings: %s.%s; run `aortc calibrate dark` again",
                     parameter_key(config, (struct parameter_id){PARAMETER_DARK, sensor}).text,
                     config_section(config, CONFIG_CAMERA, camera), change);
    free(now);
    free(dump);
    return stale;
}
