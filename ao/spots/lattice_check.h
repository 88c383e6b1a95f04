/* Whether a grown lattice is a Shack-Hartmann's spots, rather than chance, stripes or a glow. */
#pragma once

#include "ao/spots/lattice.h"

/* In pixels. It is finer than promised, lest every second spot pass for a lattice. */
#define SPOTS_MIN_PITCH 2.8

/* `weakest` is the strength down to which the lattice was grown. */
bool lattice_check(const struct lattice *lattice, const struct image *frame, double weakest);
