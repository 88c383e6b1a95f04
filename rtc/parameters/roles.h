/* The arrays that keys name. A new one takes a row in config/keys.c and a row in `roles`; it is
 * then read, checked, taken from the calibration set, changed live and dropped with its boxes. */
#pragma once

#include "base/core/array.h"
#include "config/config.h"

enum array_role {
    ROLE_BOXES,
    ROLE_DARK,
    ROLE_FLAT_FIELD,
    ROLE_BAD_PIXELS,
    ROLE_WEIGHTS,
    ROLE_CORRELATION_IMAGE,
    ROLE_REFERENCE,
    ROLE_SLOPE_OFFSETS,
    ROLE_MATRIX,
    ROLE_INTERACTION,
    ROLE_MODES,
    ROLE_MODE_GAINS,
    ROLE_MODE_LEAKS,
    ROLE_MODE_LIMITS,
    ROLE_FILTER,
    ROLE_ACTUATOR_GAINS,
    ROLE_ACTUATOR_LEAKS,
    ROLE_ACTUATOR_LIMITS,
    ROLE_FLAT,
    ROLE_PARK,
    ROLE_ACTUATOR_MIN,
    ROLE_ACTUATOR_MAX,
    ROLE_MAP,
    ROLE_SLAVES,
    ROLE_OFFLOAD_MATRIX,
    ROLE_DISTURBANCE,
    ROLE_OFFSET, /* the first of the channels */
    ROLES = ROLE_OFFSET + MAX_OFFSETS,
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

struct role {
    const char *section, *key; /* each sensor or mirror has its own array, unless that is `joint` */
    int sides[2];              /* none: `check` alone judges the shape */
    const char *meaning;       /* of the shape */
    enum update_lock lock;
    size_t most_values; /* needed with SIDE_ANY, or without sides */
    bool (*check)(const struct array *array, struct error *error); /* may be NULL */
    bool joint;
};

const struct role *role_row(enum array_role role);

/* CONFIG_KINDS for an array of the whole loop. */
enum config_kind role_owner(enum array_role role);

static inline bool role_has_side(enum array_role role, enum side side)
{
    return role_row(role)->sides[0] == side || role_row(role)->sides[1] == side;
}

/* One array. The device of the whole loop's is 0. */
struct slot {
    enum array_role role;
    int device;
};

struct slot slot_next(const struct config *config, struct slot slot);

#define FOR_EACH_SLOT(slot, config)                                                                \
    for (struct slot slot = {0}; (slot).role < ROLES; (slot) = slot_next(config, slot))

/* The key that names its file. */
struct config_name slot_key(const struct config *config, struct slot slot);

/* The role is ROLES for a key that is no array's. */
struct slot slot_find(const struct config *config, const char *key);
