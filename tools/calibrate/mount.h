/* One mount, while it is calibrated. */
#pragma once

#include "tools/calibrate/calibrate.h"

struct mount_axes {
    const struct layout_mirror *mount;
    bool gives[MAX_MIRRORS]; /* whether each mirror offloads to it */
    struct matrix matrix;    /* (axes, all actuators): the move that takes over a correction */
    double lag;              /* the longest of the axes', in frames; NaN if it was not measured */
};

/* mount_moves.c. Moves each axis to and fro under the closed loop. */
bool mount_measure(struct calibration *run, struct mount_axes *axes, struct error *error);
