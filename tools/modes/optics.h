/* The sensors and mirrors that an interaction matrix joins, and where their parts lie. */
#pragma once

#include "base/common.h"
#include "tools/modes/places.h"

#include <linux/limits.h>

struct calibration;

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

/* optics.c. The caller frees a zeroed struct, whether filling it failed or not. */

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

/* optics_service.c */

/* The running service's, with the places that its mirrors' maps give. */
bool optics_ask(struct optics *optics, const struct calibration *run, struct error *error);

/* The user's own control.interaction, or else the set's. The array stays zeroed if there is none,
 * unless it is `needed`. */
bool optics_read_interaction(const struct calibration *run, bool needed, struct array *interaction,
                             struct error *error);

/* The file that a key names now, or "". */
bool optics_ask_file(const struct calibration *run, const char *section, const char *device,
                     const char *key, char path[PATH_MAX], struct error *error);
