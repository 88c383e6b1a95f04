/* Which of two lattices in one frame is the lenslets'. */
#pragma once

#include "ao/spots/lattice.h"

/* A zeroed one loses to any other. */
struct merit {
    double peaks;       /* the members' strength in their band, summed */
    double wave, doubt; /* the frame's own wave at the lattice's period, summed; and its error */
    double cell_px2, area_px2; /* of one cell, and of all */
};

/* `lower_quartile` is of the strengths with which the lattice was accepted. */
struct merit merit_of(const struct lattice *lattice, const struct image *frame,
                      double lower_quartile);

bool merit_beats(struct merit one, struct merit other);
