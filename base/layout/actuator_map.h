/* Which actuator lies in which cell of a mirror's map. docs/limits.md has the forms of a map. */
#pragma once

#include "base/core/error.h"

#define MAP_NONE (-1)

struct actuator_map {
    int rows, columns, actuators;
    int *occupants; /* the actuator in each cell, or MAP_NONE */
    int *cells;     /* of each actuator */
};

/* Fills the caller's two arrays from the map's values. */
bool actuator_map_place(const struct actuator_map *layout, const float *map, struct error *error);
