#include "rtc/parameters/parameter.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_MAP_VALUES ((size_t)1024 * 1024)
#define MAX_MODE_VALUES ((size_t)MAX_ACTUATORS * MAX_ACTUATORS)
#define MAX_FILTER_VALUES ((size_t)MAX_ACTUATORS * LAW_MAX_SECTIONS * 2 * LAW_MAX_TAPS)
#define MAX_BOX_VALUES ((size_t)2 * MAX_SLOPES * 4) /* a pyramid has two pixels for each slope */
#define MAX_DIRECTIONS ((size_t)256)
#define MAX_LAYERS ((size_t)64)
#define MAX_LAYER_HEIGHT 1e5 /* m */

#define OF_PIXELS {SIDE_HEIGHT, SIDE_WIDTH}, "(height, width)"
#define OF_SLOPES {SIDE_SLOPES}, "one value for each slope"
#define OF_MODES {SIDE_ANY}, "one value for each mode", MAX_ACTUATORS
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

/* One layer may be a list. */
static bool check_layers(const struct array *layers, struct error *error)
{
    size_t columns = layers->rank ? layers->shape[layers->rank - 1] : 0;
    if (layers->rank > 2 || (columns != 2 && columns != 4))
        return error_input(error,
                           "its shape is %s, but (N, 2) is needed: height in m and fraction; or "
                           "(N, 4), with the wind's x and y in m/s",
                           array_shape_text(layers->rank, layers->shape).text);
    double total = 0;
    for (size_t i = 0; i < array_count(layers) / columns; i++) {
        const float *row = layers->values + i * columns;
        if (fabsf(row[0]) > MAX_LAYER_HEIGHT || row[1] < 0)
            return error_input(error,
                               "row %zu (counting from 0) has a height of %g m and a fraction of "
                               "%g; heights go up to %g m, and no fraction is negative",
                               i, row[0], row[1], MAX_LAYER_HEIGHT);
        total += row[1];
    }
    return total > 0 || error_input(error, "every fraction is 0, so there would be no turbulence");
}

#define WITHOUT_BRACKETS(...) __VA_ARGS__
#define AS_PARAMETER(id, section, key, shape, ...) {#section, #key, WITHOUT_BRACKETS shape},

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static const struct parameter parameters[PARAMETER_OFFSET + 1] = {
    ALL_ARRAYS(AS_PARAMETER, NOT_NEEDED) // then the offsets
    {"offset", CONFIG_ANY_NAME, OF_ACTUATORS},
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

const char *parameter_path(const struct config *config, struct parameter_id id)
{
    return config_text(config, parameter_key(config, id).text);
}

struct parameter_id parameter_find(const struct config *config, const char *key)
{
    FOR_EACH_PARAMETER (id, config)
        if (strcmp(parameter_key(config, id).text, key) == 0)
            return id;
    return (struct parameter_id){PARAMETER_KINDS, 0};
}
