/* The side lobes of one star's diffraction pattern can be as regular as any lenslets' spots. */
#pragma once

#include "ao/spots/lattice.h"

/* Whether the members surround a core that outshines them. `image` has no hot pixels. */
bool star_explains(const struct lattice *lattice, const struct image *image);
