/* What a calibration knows of the service's cameras, sensors and mirrors. */
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"

#include <stdlib.h>
#include <string.h>

bool calibrate_is_chosen(const struct calibration *run, const struct layout_sensor *sensor)
{
    return !run->options.sensor || strcasecmp(run->options.sensor, sensor->name) == 0;
}

static bool read_layout(struct calibration *run, struct error *error)
{
    json_t *geometry = client_command(run->client, "geometry", error);
    bool done = geometry && layout_from_json(&run->layout, run->status, geometry, error);
    json_decref(geometry);
    bool found = !run->options.sensor;
    for (int i = 0; i < run->layout.sensor_count; i++)
        found |= calibrate_is_chosen(run, &run->layout.sensors[i]);
    return done &&
           (found || error_input(error, "there is no sensor \"%s\"; `aortc ctl status` lists them",
                                 run->options.sensor));
}

bool calibrate_attach(struct calibration *run, struct error *error)
{
    json_t *status = client_command(run->client, "status", error);
    struct telemetry_reader *reader =
        status ? telemetry_reader_open(run->client, status, error) : NULL;
    if (!reader) {
        json_decref(status);
        return false;
    }
    telemetry_reader_close(run->reader);
    layout_free(&run->layout);
    json_decref(run->status);
    run->reader = reader;
    run->status = status;
    run->size = telemetry_reader_geometry(reader);
    return read_layout(run, error);
}

bool calibrate_request(const struct calibration *run, const char *command, struct error *error)
{
    return client_succeeded(client_command(run->client, command, error));
}

const char *calibrate_geometry(const struct calibration *run, enum calibration_kind kind,
                               const char *device)
{
    bool of_sensor = strcmp(calibration_roles[kind].section, "sensor") == 0;
    for (int i = 0; of_sensor && i < run->layout.sensor_count; i++)
        if (strcmp(run->layout.sensors[i].name, device) == 0)
            return run->layout.sensors[i].geometry;
    return json_member_text(run->status, "geometry");
}

json_t *calibrate_get(const struct calibration *run, const char *section, const char *device,
                      const char *key, struct error *error)
{
    char name[CALIBRATION_KEY_BYTES];
    snprintf(name, sizeof name, "%s%s%s.%s", section, *device ? "." : "", device, key);
    json_t *reply = client_get(run->client, name, error);
    json_t *value = json_incref(json_object_get(reply, "value"));
    json_decref(reply);
    return value;
}

bool calibrate_get_number(const struct calibration *run, const char *section, const char *device,
                          const char *key, double *number, struct error *error)
{
    json_t *value = calibrate_get(run, section, device, key, error);
    if (!value)
        return false;
    if (json_is_number(value))
        *number = json_number_value(value);
    json_decref(value);
    return true;
}

bool calibrate_get_file(const struct calibration *run, const char *section, const char *device,
                        const char *key, char path[PATH_MAX], struct error *error)
{
    json_t *value = calibrate_get(run, section, device, key, error);
    snprintf(path, PATH_MAX, "%s", json_is_string(value) ? json_string_value(value) : "");
    json_decref(value);
    return value;
}

bool calibrate_has_own_boxes(const struct calibration *run, const struct layout_sensor *sensor,
                             bool *own, struct error *error)
{
    char path[PATH_MAX];
    if (!calibrate_get_file(run, "sensor", sensor->name, "boxes", path, error))
        return false;
    *own = sensor->box_count && !(*path && sets_contain(run->sets, path));
    return true;
}
