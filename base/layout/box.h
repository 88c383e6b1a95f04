/* The pixels of one Shack-Hartmann subaperture. x is the column; pixels count from 0. */
#pragma once

struct box {
    int x, y, width, height;
};
