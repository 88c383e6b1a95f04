/* Spots that are out of focus are rings, which peak anywhere but at their centres. */
#pragma once

#include "ao/spots/lattice.h"

/* Raises each hollow of the image to where it would overflow, which makes discs of rings. False for
 * want of memory. */
bool rings_fill(struct image *filled, const struct image *image);

/* Whether most members of a lattice in `filled` were deep hollows in `image`. */
bool rings_are_members(const struct lattice *lattice, const struct image *filled,
                       const struct image *image);
