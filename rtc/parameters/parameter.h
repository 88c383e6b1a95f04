/* The arrays that keys name. A new one takes a row in config/keys.c and a row in `parameters`; it
 * is then read, checked, taken from the calibration set, changed live and dropped with its boxes.
 */
#pragma once

#include "base/core/array.h"
#include "config/config.h"

enum parameter_kind {
    PARAMETER_BOXES,
    PARAMETER_DARK,
    PARAMETER_FLAT_FIELD,
    PARAMETER_BAD_PIXELS,
    PARAMETER_WEIGHTS,
    PARAMETER_CORRELATION_IMAGE,
    PARAMETER_REFERENCE,
    PARAMETER_SLOPE_OFFSETS,
    PARAMETER_MATRIX,
    PARAMETER_INTERACTION,
    PARAMETER_MODES,
    PARAMETER_MODE_GAINS,
    PARAMETER_MODE_LEAKS,
    PARAMETER_MODE_LIMITS,
    PARAMETER_FILTER,
    PARAMETER_ACTUATOR_GAINS,
    PARAMETER_ACTUATOR_LEAKS,
    PARAMETER_ACTUATOR_LIMITS,
    PARAMETER_FLAT,
    PARAMETER_PARK,
    PARAMETER_ACTUATOR_MIN,
    PARAMETER_ACTUATOR_MAX,
    PARAMETER_MAP,
    PARAMETER_SLAVES,
    PARAMETER_OFFLOAD_MATRIX,
    PARAMETER_DISTURBANCE,
    PARAMETER_OFFSET, /* the first of the channels */
    PARAMETER_KINDS = PARAMETER_OFFSET + MAX_OFFSETS,
};

/* Live changes of one kind take turns; different kinds do not wait for each other. A change of
 * several kinds takes their turns in this order. */
enum update_lock {
    LOCK_MATRIX,
    LOCK_SENSOR,
    LOCK_SHAPES,
    LOCK_SETTINGS,
    LOCK_CAMERA,
    UPDATE_LOCKS
};

/* A side of a shape is a positive number, 0 if there is no such side, or one of these. Sizes are
 * those of the array's own device, if it has one. */
enum side {
    SIDE_ANY = -1, /* on one side at most */
    SIDE_WIDTH = -2,
    SIDE_HEIGHT = -3,
    SIDE_SLOPES = -4,
    SIDE_ACTUATORS = -5,
};

struct parameter {
    const char *section, *key; /* each sensor or mirror has its own array, unless that is `joint` */
    int sides[2];              /* none: `check` alone judges the shape */
    const char *meaning;       /* of the shape */
    enum update_lock lock;
    size_t most_values; /* needed with SIDE_ANY, or without sides */
    bool (*check)(const struct array *array, struct error *error); /* may be NULL */
    bool joint;
};

const struct parameter *parameter_row(enum parameter_kind kind);

/* CONFIG_KINDS for an array of the whole loop. */
enum config_kind parameter_owner(enum parameter_kind kind);

static inline bool parameter_has_side(enum parameter_kind kind, enum side side)
{
    return parameter_row(kind)->sides[0] == side || parameter_row(kind)->sides[1] == side;
}

/* One array. The device of the whole loop's is 0. */
struct parameter_id {
    enum parameter_kind kind;
    int device;
};

struct parameter_id parameter_next(const struct config *config, struct parameter_id id);

#define FOR_EACH_PARAMETER(id, config)                                                             \
    for (struct parameter_id id = {0}; (id).kind < PARAMETER_KINDS;                                \
         (id) = parameter_next(config, id))

/* The key that names its file. */
struct config_name parameter_key(const struct config *config, struct parameter_id id);

/* The kind is PARAMETER_KINDS for a key that is no array's. */
struct parameter_id parameter_find(const struct config *config, const char *key);
