/* The sensors and mirrors that an interaction matrix joins, and where their parts lie. */
#pragma once

#include "ao/modes/actuator_positions.h"
#include "base/core/common.h"

struct optics_mirror {
    const char *name;
    int first, actuators;
};

struct optics {
    int slopes, actuators, sensor_count, mirror_count;
    struct sensor_points sensors[MAX_SENSORS];
    struct optics_mirror mirrors[MAX_MIRRORS];
    struct place *places; /* of every actuator, each on its own mirror */
};

/* The caller frees a zeroed struct, whether filling it failed or not. */

/* One sensor and one mirror, with nothing placed yet. */
bool optics_begin(struct optics *optics, int slopes, int actuators, struct error *error);
void optics_free(struct optics *optics);

/* `boxes` is (N, 4), and their number tells the kind of sensor. */
bool optics_set_boxes(struct sensor_points *sensor, const struct array *boxes, struct error *error);

/* Errors begin with the path. */
bool optics_read_map(const struct optics *optics, const struct optics_mirror *mirror,
                     const char *path, struct error *error);

/* Places the actuators of the mirrors that have no map, where the sensors allow it. */
bool optics_locate(const struct optics *optics, const struct array *interaction,
                   struct error *error);

/* Fails, and says how a mirror's places can be had. */
bool optics_lack_places(const char *mirror, struct error *error);

/* A finite array of rank 2, not all zeros, with these sides, of which a 0 is any; `sides` names
 * them. One of rank 1 is a column. Errors begin with the path. */
bool optics_read_matrix(struct array *matrix, const char *path, size_t rows, size_t columns,
                        const char *sides, struct error *error);
