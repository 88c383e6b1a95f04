/* The wind of the strongest layer, from how the wavefront's curvature moves across the pupil. */
#pragma once

#include "ao/modes/place.h"

#define WIND_STEP 2 /* cells between the points of a curvature */
#define WIND_TRAVEL                                                                                \
    6 /* cells, over which a pattern is looked for; it is then followed twice as far */
#define WIND_MARGIN (2 * WIND_TRAVEL + 6)

/* Square pictures, one for each frame, which are 0 where the curvature is not known. A row ends
 * with WIND_MARGIN further zeros, so that a shifted picture never meets the next row. */
struct curvatures {
    int frames, across;
    const float *known;    /* one picture, of ones and zeros */
    const float *pictures; /* a ring of `frames` */
    int oldest;
};

/* In cells for each frame. Unknown if no pattern is seen to move. */
struct place wind_find(const struct curvatures *curvatures);
