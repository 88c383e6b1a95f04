/* Frames and tables of boxes to test on. */
#pragma once

#include "base/core/common.h"
#include "base/core/random.h"
#include "base/layout/box.h"
#include "base/layout/sensor.h"

#include <stddef.h>

struct layout {
    int width, height;
    struct box *boxes; /* allocated; scene_create() takes them over */
    int box_count;
    int actuators;
    int sensor_count; /* as in an engine_spec */
    struct sensor_layout sensors[MAX_SENSORS];
};

/* "lab", "xao", "elt" or "mcao": unsorted square boxes in a ring-shaped pupil. */
struct layout layout_named(const char *size);

/* Square boxes, row after row, as many as fit. */
struct layout layout_grid(int width, int height, int side, int actuators);

/* Boxes of any shape up to `largest_side`, anywhere and in any order. */
struct layout layout_scattered(int width, int height, int box_count, int largest_side,
                               int actuators, uint64_t seed);

struct layout layout_listed(int width, int height, const struct box *boxes, int box_count,
                            int actuators);

void layout_shuffle(struct layout *layout, uint64_t seed);

/* calloc() that fails the test rather than return NULL, also for a count of 0. */
void *must_allocate(size_t count, size_t size);
