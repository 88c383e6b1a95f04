/* The arrays that keys name, and what each must look like. */
#pragma once

#include "base/array.h"
#include "base/box.h"
#include "mirror/guard.h"

enum array_role {
    ROLE_BOXES,
    ROLE_DARK,
    ROLE_FLAT_FIELD,
    ROLE_REFERENCE,
    ROLE_MATRIX,
    ROLE_FLAT,
    ROLE_PARK,
    ROLE_ACTUATOR_MIN,
    ROLE_ACTUATOR_MAX,
    ROLE_MAP,
    ROLE_SLAVES,
    ROLE_DISTURBANCE,
    ROLE_OFFSET, /* the first of the channels */
    ROLES = ROLE_OFFSET + MAX_OFFSETS,
};

struct role {
    const char *key;      /* NULL for an offset, which the user names */
    const char *set_file; /* its name in a calibration set, or NULL */
};

extern const struct role roles[ROLES];

/* What arrays must fit. */
struct geometry {
    int width, height, slopes, actuators;
    struct guard_limits limits;
};

/* Reads a file of finite values. Errors of both begin with the path. */
bool arrays_read(struct array *array, const char *path, enum array_role role, struct error *error);
bool arrays_check(const struct array *array, const char *path, enum array_role role,
                  const struct geometry *geometry, struct error *error);

/* The count that a matrix of either orientation implies, or 0. */
int arrays_actuators(const struct array *matrix, int slopes);

/* Whether a box has pixels, all inside the frame. */
bool arrays_check_box(struct box box, const struct geometry *geometry, struct error *error);

/* One row of a table of boxes that has been checked. */
struct box arrays_box(const struct array *boxes, size_t row);
