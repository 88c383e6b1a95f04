/* A regular grid of boxes behind a round or square pupil. */
#pragma once

#include "base/box.h"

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
