/* Which of two lattices in one frame is the lenslets'. */
#pragma once

#include "ao/spots/lattice.h"

/* A zeroed one loses to any other. */
struct lattice_score {
    double peaks; /* the members' strength in their band, summed */
    double wave,
        wave_error; /* the frame's own wave at the lattice's period, summed; and its error */
    double cell_px2, area_px2; /* of one cell, and of all */
};

/* `lower_quartile` is of the strengths with which the lattice was accepted. */
struct lattice_score lattice_score(const struct lattice *lattice, const struct image *frame,
                                   double lower_quartile);

bool lattice_score_beats(struct lattice_score one, struct lattice_score other);
