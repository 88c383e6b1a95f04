/* Which actuator lies in which cell of a mirror's map. docs/reference/limits.md has the forms of a
 * map. */
#pragma once

#include "base/core/error.h"

#define MAP_NONE (-1)
#define KINDS_OF_MAP                                                                               \
    "a map is a mask of 0 and 1, numbers from 1 with 0 for none, or numbers from 0 with -1 for "   \
    "none"

struct actuator_map {
    int rows, columns, actuators;
    int *occupants; /* the actuator in each cell, or MAP_NONE */
    int *cells;     /* of each actuator */
};

/* In a map numbered from `first`, whatever lies below the value for none. */
static inline bool actuator_map_marks_dead(float value, int first)
{
    return value < (float)(first - 1);
}

/* Fills the caller's two arrays from the map's values. A dead actuator keeps its place. */
bool actuator_map_place(const struct actuator_map *layout, const float *map, struct error *error);
