#include "rtc/parameters/parameter.h"

#include "rtc/parameters/laws.h"

#include <stdio.h>
#include <string.h>

#define MAX_MAP_VALUES ((size_t)1024 * 1024)
#define MAX_MODE_VALUES ((size_t)MAX_ACTUATORS * MAX_ACTUATORS)
#define MAX_FILTER_VALUES ((size_t)MAX_ACTUATORS * LAW_MAX_SECTIONS * 2 * LAW_MAX_TAPS)
#define MAX_BOX_VALUES ((size_t)2 * MAX_SLOPES * 4) /* a pyramid has two pixels for each slope */

#define OF_PIXELS {SIDE_HEIGHT, SIDE_WIDTH}, "(height, width)", LOCK_SENSOR
#define OF_SLOPES {SIDE_SLOPES}, "one value for each slope", LOCK_SENSOR
#define OF_MODES {SIDE_ANY}, "one value for each mode", LOCK_MATRIX, MAX_ACTUATORS
#define OF_ACTUATORS {SIDE_ACTUATORS}, "one value for each actuator"

/* A list could be a row of actuators, or a map that has lost its shape. */
static bool check_map(const struct array *map, struct error *error)
{
    size_t count = array_count(map);
    if (map->rank >= 2 && count > 0 &&
        count == map->shape[map->rank - 2] * map->shape[map->rank - 1])
        return true;
    return error_input(error,
                       "its shape is %s, but (rows, columns) is needed: a picture of the mirror",
                       array_shape_text(map->rank, map->shape).text);
}

static bool check_weights(const struct array *weights, struct error *error)
{
    bool any = false;
    for (size_t i = 0; i < array_count(weights); i++) {
        if (weights->values[i] < 0)
            return error_input(error,
                               "value %zu (counting from 0) is %g; no weight may be negative", i,
                               weights->values[i]);
        any |= weights->values[i] > 0;
    }
    return any || error_input(error, "every weight is 0, so no pixel would count");
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static const struct parameter parameters[PARAMETER_OFFSET + 1] = {
    [PARAMETER_BOXES] =
        {"sensor", "boxes", {SIDE_ANY, 4}, "x, y, width, height", LOCK_SENSOR, MAX_BOX_VALUES},
    [PARAMETER_DARK] = {"sensor", "dark", OF_PIXELS},
    [PARAMETER_FLAT_FIELD] = {"sensor", "flat_field", OF_PIXELS},
    [PARAMETER_BAD_PIXELS] = {"sensor", "bad_pixels", OF_PIXELS},
    [PARAMETER_WEIGHTS] = {"sensor", "weights", OF_PIXELS, .check = check_weights},
    [PARAMETER_CORRELATION_IMAGE] = {"sensor", "correlation_image", OF_PIXELS},
    [PARAMETER_REFERENCE] = {"sensor", "reference", OF_SLOPES},
    [PARAMETER_SLOPE_OFFSETS] = {"sensor", "slope_offsets", OF_SLOPES},
    [PARAMETER_MATRIX] =
        {"control", "matrix", {SIDE_ACTUATORS, SIDE_SLOPES}, "(actuators, slopes)", LOCK_MATRIX},
    [PARAMETER_INTERACTION] = {"control",
                               "interaction",
                               {SIDE_SLOPES, SIDE_ACTUATORS},
                               "(slopes, actuators)",
                               LOCK_MATRIX},
    [PARAMETER_MODES] = {"control",
                         "modes",
                         {SIDE_ACTUATORS, SIDE_ANY},
                         "(actuators, modes)",
                         LOCK_MATRIX,
                         MAX_MODE_VALUES},
    [PARAMETER_MODE_GAINS] = {"control", "mode_gains", OF_MODES},
    [PARAMETER_MODE_LEAKS] = {"control", "mode_leaks", OF_MODES},
    [PARAMETER_MODE_LIMITS] = {"control", "mode_limits", OF_MODES},
    [PARAMETER_FILTER] = {"control", "filter", .lock = LOCK_MATRIX, MAX_FILTER_VALUES,
                          laws_check_filter},
    [PARAMETER_ACTUATOR_GAINS] = {"control", "actuator_gains", OF_ACTUATORS, LOCK_MATRIX},
    [PARAMETER_ACTUATOR_LEAKS] = {"control", "actuator_leaks", OF_ACTUATORS, LOCK_MATRIX},
    [PARAMETER_ACTUATOR_LIMITS] = {"control", "actuator_limits", OF_ACTUATORS, LOCK_MATRIX},
    [PARAMETER_FLAT] = {"mirror", "flat", OF_ACTUATORS, LOCK_SHAPES},
    [PARAMETER_PARK] = {"mirror", "park", OF_ACTUATORS, LOCK_SHAPES},
    [PARAMETER_ACTUATOR_MIN] = {"mirror", "actuator_min", OF_ACTUATORS},
    [PARAMETER_ACTUATOR_MAX] = {"mirror", "actuator_max", OF_ACTUATORS},
    [PARAMETER_MAP] = {"mirror", "map", .most_values = MAX_MAP_VALUES, .check = check_map},
    [PARAMETER_SLAVES] =
        {"mirror", "slaves", {SIDE_ANY, 3}, "slave, master, weight", .most_values = MAX_MAP_VALUES},
    [PARAMETER_OFFLOAD_MATRIX] = {"mirror",
                                  "offload_matrix",
                                  {SIDE_ANY, SIDE_ACTUATORS},
                                  "(the receiver's actuators, this mirror's)",
                                  .most_values = (size_t)MAX_ACTUATORS * MAX_ACTUATORS / 4},
    [PARAMETER_DISTURBANCE] = {"mirror",
                               "disturbance",
                               {SIDE_ANY, SIDE_ACTUATORS},
                               "(steps, actuators)",
                               LOCK_SHAPES,
                               MAX_DISTURBANCE_VALUES,
                               .joint = true},
    [PARAMETER_OFFSET] = {"offset", CONFIG_ANY_NAME, OF_ACTUATORS, LOCK_SHAPES},
};

const struct parameter *parameter_row(enum parameter_kind kind)
{
    return &parameters[LESSER(kind, PARAMETER_OFFSET)];
}

enum config_kind parameter_owner(enum parameter_kind kind)
{
    return parameter_row(kind)->joint ? CONFIG_KINDS : config_kind_of(parameter_row(kind)->section);
}

struct parameter_id parameter_next(const struct config *config, struct parameter_id id)
{
    enum config_kind owner = parameter_owner(id.kind);
    if (owner != CONFIG_KINDS && id.device + 1 < config_device_count(config, owner))
        return (struct parameter_id){id.kind, id.device + 1};
    return (struct parameter_id){id.kind + 1, 0};
}

struct config_name parameter_key(const struct config *config, struct parameter_id id)
{
    const struct parameter *row = parameter_row(id.kind);
    enum config_kind owner = parameter_owner(id.kind);
    if (id.kind < PARAMETER_OFFSET)
        return config_name(owner == CONFIG_KINDS ? row->section
                                                 : config_section(config, owner, id.device),
                           row->key);
    struct config_name name;
    snprintf(name.text, sizeof name.text, "%s",
             config_offset_name(config, (int)id.kind - PARAMETER_OFFSET));
    return name;
}

struct parameter_id parameter_find(const struct config *config, const char *key)
{
    FOR_EACH_PARAMETER (id, config)
        if (strcmp(parameter_key(config, id).text, key) == 0)
            return id;
    return (struct parameter_id){PARAMETER_KINDS, 0};
}
