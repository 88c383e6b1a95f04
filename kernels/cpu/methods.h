/* From pixels to streamed slopes, by each sensor's method. */
#pragma once

#include "kernels/cpu/routines.h"

/* What one thread measures with. */
struct measurer {
    const struct engine *engine;
    const struct routines *routines;
    float *scratch; /* methods_scratch_floats() of them */
    float *slopes;
};

size_t methods_scratch_floats(const struct engine *engine);

/* Writes the slopes of these boxes, and each sensor's light in them. An exposure without pixels
 * gives the reference itself. */
void methods_measure(const struct measurer *measurer, struct exposure exposure, struct span boxes,
                     float fluxes[MAX_SENSORS]);

/* A Shack-Hartmann box, with its calibrated pixels copied out. */
struct spot {
    struct box box;
    float *light; /* `pitch` to a row; scratch follows */
    int pitch;
    double flux;
    float least, most;
};

/* Each gives the spot's place, or false if it has none. */
bool floored_centroid(const struct exposure *exposure, const struct spot *spot, float place[2]);
bool correlation_shift(const struct exposure *exposure, const struct spot *spot, float place[2]);

/* The columns that correlation wants after each row of a spot, and the rows likewise. */
static inline int correlation_margin(int search)
{
    return 2 * (search + 1);
}
