/* The telescope's pupil, and the grid on which the simulator holds a wavefront: a square of nodes,
 * row after row, whose edges touch the pupil. A cell is the square between four nodes. */
#pragma once

#include <stdbool.h>

#define PUPIL_CELLS_PER_LENSLET 5
#define H_BAND_NM 1650
#define RADIANS_PER_DEGREE (M_PI / 180)
#define RADIANS_PER_ARCSEC (RADIANS_PER_DEGREE / 3600)

struct pupil {
    int lenslets; /* across */
    double diameter_m;
    double obscuration; /* as a fraction of the diameter */
};

static inline int pupil_nodes(const struct pupil *pupil)
{
    return pupil->lenslets * PUPIL_CELLS_PER_LENSLET + 1;
}

static inline double pupil_spacing_m(const struct pupil *pupil)
{
    return pupil->diameter_m / (pupil_nodes(pupil) - 1);
}

/* Whether light passes at this place, given in nodes. */
static inline bool pupil_passes(const struct pupil *pupil, double x, double y)
{
    double radius = (pupil_nodes(pupil) - 1) / 2.0, hole = radius * pupil->obscuration;
    double square = (x - radius) * (x - radius) + (y - radius) * (y - radius);
    return square <= radius * radius && square >= hole * hole;
}

/* Adds a plane that rises by so much from the centre to the edge, along each axis. */
void pupil_tilt(const struct pupil *pupil, float x_nm, float y_nm, float *path_nm);

struct quality {
    double strehl;      /* on axis in the H band, so tilt counts against it */
    double residual_nm; /* rms, without piston */
};

struct quality pupil_quality(const struct pupil *pupil, const float *path_nm);
