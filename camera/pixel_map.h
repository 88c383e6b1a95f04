/* From the order in which a camera sends its pixels to the true image. */
#pragma once

#include "base/core/array.h"

#include <stdint.h>

struct pixel_map {
    int raw_width, raw_height, width, height;
    uint16_t *end_rows;     /* (height, width): the count of raw rows that has each pixel */
    struct pixel_run *runs; /* in the raw frame's order */
    int *first_runs;        /* of each raw row, and of the end */
};

/* Whether an array has a map's shape. */
bool pixel_map_check_shape(const struct array *indices, struct error *error);

/* `indices` is (height, width): each pixel's place in the raw frame, counted row by row. */
struct pixel_map *pixel_map_create(const struct array *indices, int raw_width, int raw_height,
                                   struct error *error);
void pixel_map_destroy(struct pixel_map *map); /* takes NULL */

/* Raw rows from `first` up to `end`, and where they go. */
struct pixel_transfer {
    const void *raw; /* its row 0 */
    void *image;
    size_t pitch;                         /* of the image, in pixels */
    enum pixel_format raw_format, format; /* the second holds the first exactly */
    int first, end;
};

/* These are real-time safe. */
void pixel_map_copy(const struct pixel_map *map, const struct pixel_transfer *transfer);

/* Brings the part of the image that such a copy will write into this core's cache. */
void pixel_map_prefetch(const struct pixel_map *map, const struct pixel_transfer *transfer);
