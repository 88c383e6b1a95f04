/* Whether a grown lattice is a Shack-Hartmann's spots, rather than chance, stripes or a glow. */
#pragma once

#include "tools/spots/lattice.h"

#define SPOTS_MIN_PITCH 2.8 /* px; finer than promised, lest every second spot pass for a lattice  \
                             */

/* 0 if not; else a merit by which the lattices of one frame compare. `image` is the one whose band
 * the peaks are from, and `weakest` the strength down to which the lattice was grown. */
double verdict_merit(const struct lattice *lattice, const struct image *image, double weakest);
