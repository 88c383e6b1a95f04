/* What a calibration knows of the service's cameras, sensors and mirrors. */
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"

#include <stdlib.h>
#include <string.h>

static struct box area_of(const json_t *status, const char *name)
{
    size_t i;
    const json_t *camera;
    json_array_foreach (json_object_get(status, "cameras"), i, camera)
        if (strcmp(json_member_text(camera, "name"), name) == 0)
            return (struct box){json_member_number(camera, "x"), json_member_number(camera, "y"),
                                json_member_number(camera, "width"),
                                json_member_number(camera, "height")};
    return (struct box){0};
}

static bool list_sensors(struct calibration *run, struct error *error)
{
    const json_t *list = json_object_get(run->status, "sensors");
    const char *only = run->options.sensor;
    bool found = !only;
    run->sensor_count = LESSER(json_array_size(list), MAX_SENSORS);
    for (size_t i = 0; i < run->sensor_count; i++) {
        const json_t *item = json_array_get(list, i);
        run->sensors[i] = (struct calibrate_sensor){
            .name = json_member_text(item, "name"),
            .camera = json_member_text(item, "camera"),
            .geometry = json_member_text(item, "geometry"),
            .method = geometry_find_method(json_member_text(item, "method")),
            .area = area_of(run->status, json_member_text(item, "camera")),
            .box_count = json_member_number(item, "boxes"),
            .first_slope = json_member_number(item, "first_slope"),
            .slopes = json_member_number(item, "slopes"),
            .chosen = !only || strcasecmp(only, json_member_text(item, "name")) == 0,
        };
        found |= run->sensors[i].chosen;
    }
    return found ||
           error_input(error, "there is no sensor \"%s\"; `aortc ctl status` lists them", only);
}

static void list_mirrors(struct calibration *run)
{
    const json_t *list = json_object_get(run->status, "mirrors");
    run->mirror_count = LESSER(json_array_size(list), MAX_MIRRORS);
    for (size_t i = 0; i < run->mirror_count; i++) {
        const json_t *item = json_array_get(list, i);
        run->mirrors[i] = (struct calibrate_mirror){
            json_member_text(item, "name"), json_member_number(item, "first_actuator"),
            json_member_number(item, "actuators"), json_member_number(item, "min"),
            json_member_number(item, "max")};
    }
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
    json_decref(run->status);
    run->reader = reader;
    run->status = status;
    run->size = telemetry_reader_geometry(reader);
    list_mirrors(run);
    return list_sensors(run, error);
}

bool calibrate_request(const struct calibration *run, const char *command, struct error *error)
{
    json_t *reply = client_command(run->client, command, error);
    json_decref(reply);
    return reply;
}

const char *calibrate_geometry(const struct calibration *run, enum calibration_kind kind,
                               const char *device)
{
    bool of_sensor = strcmp(calibration_roles[kind].section, "sensor") == 0;
    for (size_t i = 0; of_sensor && i < run->sensor_count; i++)
        if (strcmp(run->sensors[i].name, device) == 0)
            return run->sensors[i].geometry;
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

bool calibrate_has_own_boxes(const struct calibration *run, const struct calibrate_sensor *sensor,
                             bool *own, struct error *error)
{
    char path[PATH_MAX];
    if (!calibrate_get_file(run, "sensor", sensor->name, "boxes", path, error))
        return false;
    *own = sensor->box_count && !(*path && sets_contain(run->sets, path));
    return true;
}

bool calibrate_boxes(const struct calibration *run, const struct calibrate_sensor *sensor,
                     struct array *boxes, struct error *error)
{
    json_t *reply = client_command(run->client, "geometry", error);
    if (!reply)
        return false;
    const json_t *item = json_array_get(json_object_get(reply, "sensors"), sensor - run->sensors);
    const json_t *table = json_object_get(item, "boxes");
    *boxes = (struct array){2, {json_array_size(table), 4}, .format = PIXEL_F32};
    boxes->values = calloc(array_count(boxes) + 1, sizeof(float));
    for (size_t i = 0; boxes->values && i < array_count(boxes); i++)
        boxes->values[i] = json_integer_value(json_array_get(json_array_get(table, i / 4), i % 4));
    json_decref(reply);
    if (boxes->shape[0] != sensor->box_count)
        return error_runtime(error, "the boxes were changed meanwhile");
    return boxes->values || error_no_memory(error);
}
