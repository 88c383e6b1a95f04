/* The square or hexagonal lattice on which some places lie. */
#pragma once

#include "ao/model/affine.h"
#include "ao/modes/actuator_positions.h"

/* From a point of a square or hexagonal lattice to its neighbours. */
struct lattice_steps {
    int count; /* 0 without a lattice */
    struct place steps[6];
};

/* Fills `grid` with each place's site, in pitches; it is unknown for one that lies off the lattice.
 * Without a lattice the places are only scaled. */
bool sites_find(struct place *grid, struct lattice_steps *lattice, const struct place *seen,
                int count, struct error *error);
