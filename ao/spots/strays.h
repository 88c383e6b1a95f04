/* Members of a lattice that are no spots: it can grow out over the empty chip, from one hot pixel
 * to the next. */
#pragma once

#include "ao/spots/lattice.h"

/* `cleaned` is the image of its peaks, and `median` the frame after defects_median(). Returns
 * whether there were many, and the spots are better sought in `median`, where they stand out. */
bool strays_drop(struct lattice *lattice, const struct image *cleaned, const struct image *median);
