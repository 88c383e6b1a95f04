/* Keeps what the service has in use and what the current set holds the same. The service's keys
 * name each file in the set where it was made, which need not be the current one. */
#include "base/core/log.h"
#include "base/files/array_name.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"

#include <string.h>
#include <unistd.h>

static void note_value(const struct calibration *run, enum calibration_kind kind,
                       const char *device, json_t *values)
{
    char key[CALIBRATION_KEY_BYTES];
    calibration_key(key, kind, device);
    json_t *reply = client_get(run->client, key, &(struct error){0});
    json_t *value = json_object_get(reply, "value");
    if (json_is_string(value) || json_is_number(value))
        json_object_set(values, key, value);
    json_decref(reply);
}

json_t *calibrate_values_in_use(const struct calibration *run)
{
    json_t *values = json_object();
    for (enum calibration_kind kind = 0; kind < CALIBRATION_KINDS; kind++) {
        const char *section = calibration_roles[kind].section;
        for (int i = 0; !strcmp(section, "sensor") && i < run->layout.sensor_count; i++)
            note_value(run, kind, run->layout.sensors[i].name, values);
        for (int i = 0; !strcmp(section, "mirror") && i < run->layout.mirror_count; i++)
            note_value(run, kind, run->layout.mirrors[i].name, values);
        if (!strcmp(section, "control"))
            note_value(run, kind, "", values);
    }
    return values;
}

/* NULL for a number, and for a file of the user's. */
static const char *file_of_a_set(const struct calibration *run, const json_t *value)
{
    const char *path = json_string_value(value);
    return path && sets_contain(run->sets, path) ? path : NULL;
}

static void put_back(const struct calibration *run, const char *key, const json_t *value)
{
    struct error error;
    char number[32];
    snprintf(number, sizeof number, "%.15g", json_number_value(value));
    json_t *reply = client_set(run->client, key,
                               json_is_string(value) ? json_string_value(value) : number, &error);
    if (!reply)
        log_warning("your own %s is no longer in use: %s", key, error.text);
    json_decref(reply);
}

bool calibrate_reload(const struct calibration *run, json_t *before, struct error *error)
{
    if (!calibrate_request(run, "use_calibration", error))
        return false;
    const char *key;
    json_t *value, *now = calibrate_values_in_use(run);
    json_object_foreach (before, key, value)
        if (!file_of_a_set(run, value) && !json_equal(value, json_object_get(now, key)))
            put_back(run, key, value);
    json_object_foreach (now, key, value)
        if (json_is_number(value) && !json_object_get(before, key))
            json_decref(client_set(run->client, key, "", &(struct error){0}));
    json_decref(now);
    return true;
}

bool calibrate_follow_removals(struct calibration *run, json_t *in_use, struct error *error)
{
    const char *key;
    json_t *value;
    bool removed = false;
    json_object_foreach (in_use, key, value)
        removed |= file_of_a_set(run, value) &&
                   access(array_name_split(json_string_value(value)).file, F_OK) != 0;
    if (!removed || !*run->parent)
        return true;
    log_info("a set whose files were in use has been removed, so %s is loaded again",
             basename(run->parent));
    return calibrate_reload(run, in_use, error) && calibrate_attach(run, error);
}

void calibrate_find_source(struct calibration *run)
{
    const char *key;
    json_t *value, *in_use = calibrate_values_in_use(run);
    memcpy(run->source, run->parent, PATH_MAX);
    json_object_foreach (in_use, key, value)
        if (file_of_a_set(run, value))
            sets_prefer_unfinished(json_string_value(value), run->parent, run->source);
    json_decref(in_use);
}
