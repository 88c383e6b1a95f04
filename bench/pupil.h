/* The named sizes and their pupils. */
#pragma once

#include "base/core/error.h"
#include "base/layout/box.h"

#include <stdbool.h>

struct size {
    char name[24];
    int side, box_side; /* of the square frame and of a box, in pixels */
    int slopes;         /* or 0 for what fits */
    int actuators;
    double rate_hz;
    bool by_default;
};

#define SIZE_COUNT 5
extern const struct size sizes[SIZE_COUNT];

/* From the first `length` bytes of `word`: a name, or a shape such as 43x20x1600. */
bool size_read(struct size *size, const char *word, int length, struct error *error);

/* `count` square boxes in raster order, in the largest circle that the frame holds, less as much of
 * its centre as is left over. Returns how many there are, which is fewer if the circle is too
 * small; for a `count` of 0 it leaves out about a tenth. `boxes` has room for a full grid. */
int pupil_lay_out(struct box *boxes, int width, int height, int box_side, int count);
