/* The service's devices and keys, as a viewer needs them. */
#pragma once

#include "base/core/array.h"
#include "tools/layout_json.h"

#include <stdint.h>

struct system {
    json_t *status; /* when the devices were read; it holds their names */
    json_t *keys;   /* each key's description, under its name */
    struct system_layout layout;
};

/* Takes a zeroed system and the replies to `status` and `geometry`. Free it after a failure too. */
bool system_read(struct system *system, json_t *status, const json_t *geometry,
                 struct error *error);
void system_free(struct system *system); /* leaves it zeroed */

/* From the reply to `keys`, an object for `system.keys`. */
json_t *system_index_keys(const json_t *reply);

/* The value of "section.key" or "section.DEVICE.key"; NULL or null if there is none. */
json_t *system_value(const struct system *system, const char *section, const char *device,
                     const char *key);

/* Changes when the file that a key's value names does, and is 0 for none. */
uint64_t system_file_stamp(const json_t *value);

/* A copy of the file that a key names. It begins as zeros. */
struct kept_array {
    uint64_t stamp;
    struct array array;
};

/* NULL unless the key's value names a file of `count` values that can be read. */
const float *system_keep_array(struct kept_array *kept, const json_t *value, size_t count);

static inline const char *system_slope_unit(const struct layout_sensor *sensor)
{
    return sensor_is_pyramid(sensor->method) ? "normalised" : "px";
}
