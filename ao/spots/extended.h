/* An extended source's image has no summit: its peak may lie anywhere on it. */
#pragma once

#include "ao/spots/lattice.h"

/* If the members' images are discs, or fill most of their cells, moves each member to the middle of
 * its own and settles the lattice again. */
void extended_centre(struct lattice *lattice, const struct image *frame,
                     const struct image *cleaned);
