/* A regular grid of boxes behind a round or square pupil. */
#pragma once

#include "base/layout/box.h"
#include "base/layout/sensor.h"

#include <stdbool.h>

struct grid {
    int across;                /* boxes along a side */
    double pitch;              /* px; a box is its whole part wide */
    double centre_x, centre_y; /* px */
    bool round;                /* keep only boxes whose centre lies within the inscribed circle */
    double obscuration;        /* leave out those within this fraction of its diameter */
};

/* Row by row. Returns how many boxes there are, and fills in the first `room`. They may lie outside
 * the frame. */
int grid_boxes(const struct grid *grid, struct box *boxes, int room);

/* A pyramid's. */
struct pupils {
    double centres[PYRAMID_PUPILS][2]; /* x and y, px */
    double diameter;                   /* px */
    double obscuration;                /* as a fraction of that */
};

/* Likewise: the first pupil's pixels, then the same ones moved by whole pixels to each other. */
int grid_pupil_boxes(const struct pupils *pupils, struct box *boxes, int room);
