/* A picture of the subapertures or the actuators: a mask, or each one's number. */
#pragma once

#include "base/core/array.h"

#include <stdint.h>

#define MAP_DEAD SIZE_MAX /* in place of an actuator's cell */

struct map {
    size_t rows, columns;
    size_t count;      /* of the cells in use; 0 if there is no map */
    size_t dead;       /* of those */
    size_t *cells;     /* of each number, from 0, counting row by row */
    bool by_columns;   /* a list of all its cells also goes down the columns */
    char reading[256]; /* how it was understood, in words */
};

struct map_options {
    int numbered_from; /* 0 or 1; or -1 to tell from the map */
    bool by_columns;   /* a mask is numbered down its columns */
    bool of_slopes;    /* it may show its mask twice, for x and for y, and marks none as dead */
};

/* Takes a zeroed map. map_free() follows either way. */
bool map_interpret(struct map *map, const struct array *array, struct map_options options,
                   struct error *error);
void map_free(struct map *map);

/* Where the cell with this number lies among all of them: in a picture, or else in a list. */
size_t map_place(const struct map *map, size_t number, bool in_picture);

/* The numbers of the cells in use, row by row, for the caller to free. NULL for want of memory. */
size_t *map_numbers_by_rows(const struct map *map);
