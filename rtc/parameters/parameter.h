/* The arrays that keys name, as the service knows them. base/files/array_keys.h has their rows. */
#pragma once

#include "ao/control/law_spec.h"
#include "base/core/array.h"
#include "base/files/array_keys.h"
#include "config/config.h"

#define AS_PARAMETER_KIND(id, ...) PARAMETER_##id,

enum parameter_kind {
    ALL_ARRAYS(AS_PARAMETER_KIND, NOT_NEEDED) // then the offsets
    PARAMETER_OFFSET,                         /* the first of the channels */
    PARAMETER_KINDS = PARAMETER_OFFSET + MAX_OFFSETS,
};

/* Updates of one sort wait for each other, and not for the other sorts. One of several sorts takes
 * their locks in this order. */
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
    size_t most_values;        /* needed with SIDE_ANY, or without sides */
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

/* That key's value, or NULL. */
const char *parameter_path(const struct config *config, struct parameter_id id);

/* The kind is PARAMETER_KINDS for a key that is no array's. */
struct parameter_id parameter_find(const struct config *config, const char *key);
