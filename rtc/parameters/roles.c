#include "rtc/parameters/roles.h"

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
static const struct role roles[ROLE_OFFSET + 1] = {
    [ROLE_BOXES] =
        {"sensor", "boxes", {SIDE_ANY, 4}, "x, y, width, height", LOCK_SENSOR, MAX_BOX_VALUES},
    [ROLE_DARK] = {"sensor", "dark", OF_PIXELS},
    [ROLE_FLAT_FIELD] = {"sensor", "flat_field", OF_PIXELS},
    [ROLE_BAD_PIXELS] = {"sensor", "bad_pixels", OF_PIXELS},
    [ROLE_WEIGHTS] = {"sensor", "weights", OF_PIXELS, .check = check_weights},
    [ROLE_CORRELATION_IMAGE] = {"sensor", "correlation_image", OF_PIXELS},
    [ROLE_REFERENCE] = {"sensor", "reference", OF_SLOPES},
    [ROLE_SLOPE_OFFSETS] = {"sensor", "slope_offsets", OF_SLOPES},
    [ROLE_MATRIX] =
        {"control", "matrix", {SIDE_ACTUATORS, SIDE_SLOPES}, "(actuators, slopes)", LOCK_MATRIX},
    [ROLE_INTERACTION] = {"control",
                          "interaction",
                          {SIDE_SLOPES, SIDE_ACTUATORS},
                          "(slopes, actuators)",
                          LOCK_MATRIX},
    [ROLE_MODES] = {"control",
                    "modes",
                    {SIDE_ACTUATORS, SIDE_ANY},
                    "(actuators, modes)",
                    LOCK_MATRIX,
                    MAX_MODE_VALUES},
    [ROLE_MODE_GAINS] = {"control", "mode_gains", OF_MODES},
    [ROLE_MODE_LEAKS] = {"control", "mode_leaks", OF_MODES},
    [ROLE_MODE_LIMITS] = {"control", "mode_limits", OF_MODES},
    [ROLE_FILTER] = {"control", "filter", .lock = LOCK_MATRIX, MAX_FILTER_VALUES,
                     laws_check_filter},
    [ROLE_ACTUATOR_GAINS] = {"control", "actuator_gains", OF_ACTUATORS, LOCK_MATRIX},
    [ROLE_ACTUATOR_LEAKS] = {"control", "actuator_leaks", OF_ACTUATORS, LOCK_MATRIX},
    [ROLE_ACTUATOR_LIMITS] = {"control", "actuator_limits", OF_ACTUATORS, LOCK_MATRIX},
    [ROLE_FLAT] = {"mirror", "flat", OF_ACTUATORS, LOCK_SHAPES},
    [ROLE_PARK] = {"mirror", "park", OF_ACTUATORS, LOCK_SHAPES},
    [ROLE_ACTUATOR_MIN] = {"mirror", "actuator_min", OF_ACTUATORS},
    [ROLE_ACTUATOR_MAX] = {"mirror", "actuator_max", OF_ACTUATORS},
    [ROLE_MAP] = {"mirror", "map", .most_values = MAX_MAP_VALUES, .check = check_map},
    [ROLE_SLAVES] =
        {"mirror", "slaves", {SIDE_ANY, 3}, "slave, master, weight", .most_values = MAX_MAP_VALUES},
    [ROLE_OFFLOAD_MATRIX] = {"mirror",
                             "offload_matrix",
                             {SIDE_ANY, SIDE_ACTUATORS},
                             "(the receiver's actuators, this mirror's)",
                             .most_values = (size_t)MAX_ACTUATORS * MAX_ACTUATORS / 4},
    [ROLE_DISTURBANCE] = {"mirror",
                          "disturbance",
                          {SIDE_ANY, SIDE_ACTUATORS},
                          "(steps, actuators)",
                          LOCK_SHAPES,
                          MAX_DISTURBANCE_VALUES,
                          .joint = true},
    [ROLE_OFFSET] = {"offset", CONFIG_ANY_NAME, OF_ACTUATORS, LOCK_SHAPES},
};

const struct role *role_row(enum array_role role)
{
    return &roles[LESSER(role, ROLE_OFFSET)];
}

enum config_kind role_owner(enum array_role role)
{
    return role_row(role)->joint ? CONFIG_KINDS : config_kind_of(role_row(role)->section);
}

struct slot slot_next(const struct config *config, struct slot slot)
{
    enum config_kind owner = role_owner(slot.role);
    if (owner != CONFIG_KINDS && slot.device + 1 < config_device_count(config, owner))
        return (struct slot){slot.role, slot.device + 1};
    return (struct slot){slot.role + 1, 0};
}

struct config_name slot_key(const struct config *config, struct slot slot)
{
    const struct role *row = role_row(slot.role);
    enum config_kind owner = role_owner(slot.role);
    if (slot.role < ROLE_OFFSET)
        return config_name(owner == CONFIG_KINDS ? row->section
                                                 : config_section(config, owner, slot.device),
                           row->key);
    struct config_name name;
    snprintf(name.text, sizeof name.text, "%s",
             config_offset_name(config, (int)slot.role - ROLE_OFFSET));
    return name;
}

struct slot slot_find(const struct config *config, const char *key)
{
    FOR_EACH_SLOT (slot, config)
        if (strcmp(slot_key(config, slot).text, key) == 0)
            return slot;
    return (struct slot){ROLES, 0};
}
