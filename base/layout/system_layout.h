/* A system's sensors and mirrors, and where each lies in the joined frame, slopes and command. */
#pragma once

#include "base/core/common.h"
#include "base/layout/box.h"
#include "base/layout/sensor.h"

struct layout_sensor {
    const char *name, *camera;
    const char *geometry; /* the hash of its boxes */
    enum sensor_method method;
    struct box area;   /* its camera's, in the joined frame */
    struct box *boxes; /* in its camera's frame */
    int box_count, first_slope, slopes;
};

struct layout_mirror {
    const char *name;
    int first_actuator, actuators;
    double min, max;
    int rows, columns; /* of its map */
    int *cells;        /* of each actuator, counted row by row */
    int *occupants;    /* of each cell, or MAP_NONE; NULL without a map */
    bool guessed;      /* it has no map, and the cells are those of layout_guess_map() */
    bool mount;        /* only offloading moves it, and the matrices have zeros for it */
};

/* It owns its tables, but not its texts. */
struct system_layout {
    struct layout_sensor sensors[MAX_SENSORS];
    struct layout_mirror mirrors[MAX_MIRRORS];
    int sensor_count, mirror_count;
    int slopes, actuators; /* of all together */
};

void layout_free(struct system_layout *layout); /* leaves it zeroed */

/* The points of the pupil where it measures. Point i is seen by box i. */
static inline int layout_points(const struct layout_sensor *sensor)
{
    return sensor_place_count((struct sensor_layout){sensor->method, sensor->box_count});
}

/* How much the slope `part` of a point, which is its sensor's slope part * points + point, counts
 * along x (axis 0) or y. */
int layout_slope_sign(const struct layout_sensor *sensor, int part, int axis);

/* A point's slope along an axis, from the joined slopes, which lie `stride` apart. */
double layout_slope_along(const struct layout_sensor *sensor, const float *slopes, size_t stride,
                          int point, int axis);

/* guess_map.c. Fills the rows, the columns and the cells with a square or a disc. */
void layout_guess_map(struct layout_mirror *mirror);
