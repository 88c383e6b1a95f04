#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"
#include "tools/modes/optics.h"

#include <stdlib.h>

static bool take_boxes(struct sensor_points *sensor, const json_t *list, struct error *error)
{
    struct array boxes = {.rank = 2, .shape = {json_array_size(list), 4}};
    if (!(boxes.values = calloc(array_count(&boxes) + 1, sizeof(float))))
        return error_no_memory(error);
    for (size_t i = 0; i < array_count(&boxes); i++)
        boxes.values[i] = json_number_value(json_array_get(json_array_get(list, i / 4), i % 4));
    bool done = optics_set_boxes(sensor, &boxes, error);
    array_free(&boxes);
    return done;
}

static bool ask_sensors(struct optics *optics, const struct calibration *run, struct error *error)
{
    json_t *reply = client_command(run->client, "geometry", error);
    bool done = reply;
    optics->sensor_count = (int)run->sensor_count;
    for (size_t i = 0; done && i < run->sensor_count; i++) {
        const json_t *sensor = json_array_get(json_object_get(reply, "sensors"), i);
        optics->sensors[i] = (struct sensor_points){.first_slope = run->sensors[i].first_slope,
                                                    .slopes = run->sensors[i].slopes};
        done = take_boxes(&optics->sensors[i], json_object_get(sensor, "boxes"), error);
    }
    json_decref(reply);
    return done;
}

bool optics_ask_file(const struct calibration *run, const char *section, const char *device,
                     const char *key, char path[PATH_MAX], struct error *error)
{
    json_t *value = calibrate_get(run, section, device, key, error);
    snprintf(path, PATH_MAX, "%s", json_is_string(value) ? json_string_value(value) : "");
    json_decref(value);
    return value;
}

bool optics_ask(struct optics *optics, const struct calibration *run, struct error *error)
{
    if (!optics_begin(optics, (int)run->size.slopes, (int)run->size.actuators, error) ||
        !ask_sensors(optics, run, error))
        return false;
    optics->mirror_count = (int)run->mirror_count;
    for (size_t i = 0; i < run->mirror_count; i++) {
        const struct calibrate_mirror *mirror = &run->mirrors[i];
        char map[PATH_MAX];
        optics->mirrors[i] =
            (struct optics_mirror){mirror->name, mirror->first_actuator, mirror->actuators};
        if (!optics_ask_file(run, "mirror", mirror->name, "map", map, error) ||
            (*map && !optics_read_map(optics, &optics->mirrors[i], map, error)))
            return false;
    }
    return true;
}

bool optics_read_interaction(const struct calibration *run, bool needed, struct array *interaction,
                             struct error *error)
{
    char path[PATH_MAX];
    if (!optics_ask_file(run, "control", "", "interaction", path, error))
        return false;
    bool own = *path && !run->in_all && !sets_contain(run->sets, path);
    if (!own && !calibrate_find(run, CALIBRATION_INTERACTION, "", path, error))
        return false;
    if (!*path)
        return !needed ||
               error_input(error, "the set has no interaction.fits; run `aortc calibrate "
                                  "interaction` first");
    return optics_read_matrix(interaction, path, run->size.slopes, run->size.actuators,
                              "(slopes, actuators)", error);
}
