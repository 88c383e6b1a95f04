/* The service's devices and keys, as a viewer needs them. */
#pragma once

#include "base/core/array.h"
#include "base/core/common.h"
#include "base/core/json.h"
#include "base/layout/box.h"
#include "base/layout/sensor.h"

#include <stdint.h>

struct system_sensor {
    const char *name, *camera;
    enum sensor_method method;
    struct box area;   /* its camera's, in the joined frame */
    struct box *boxes; /* in its camera's frame */
    int box_count, first_slope, slopes;
};

struct system_mirror {
    const char *name;
    int first_actuator, actuators;
    double min, max;
    int rows, columns;
    int *cells;     /* of each actuator, counted row by row */
    int *occupants; /* of each cell, or -1; NULL without a map */
    bool guessed;   /* it has no map */
};

struct system {
    json_t *status; /* when the devices were read; it holds their names */
    json_t *keys;   /* each key's description, under its name */
    struct system_sensor sensors[MAX_SENSORS];
    struct system_mirror mirrors[MAX_MIRRORS];
    int sensor_count, mirror_count;
};

/* Takes a zeroed system and the replies to `status` and `geometry`. Free it after a failure too. */
bool system_read(struct system *system, json_t *status, const json_t *geometry,
                 struct error *error);
void system_free(struct system *system); /* leaves it zeroed */

/* From the reply to `keys`, an object for `system.keys`. */
json_t *system_index_keys(const json_t *reply);

struct box system_camera_area(const json_t *camera);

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

/* A pyramid has a point of the pupil for each four boxes, and a Shack-Hartmann for each one. */
static inline int system_points(const struct system_sensor *sensor)
{
    return sensor->box_count / (sensor_is_pyramid(sensor->method) ? PYRAMID_PUPILS : 1);
}

static inline const char *system_slope_unit(const struct system_sensor *sensor)
{
    return sensor_is_pyramid(sensor->method) ? "normalised" : "px";
}

/* How each of a pyramid's pupils counts in a slope along x, and along y. */
extern const int system_pupil_signs[PYRAMID_PUPILS][2];

/* layout.c. Fills the rows, the columns and the cells with a square or a disc. */
void layout_guess(struct system_mirror *mirror);
