/* Shapes of one mirror, from the places of its actuators. Each is in command units, and 0 at an
 * actuator whose place is not known. docs/how-to/reconstructor.md has the conventions. */
#pragma once

#include "ao/linalg/matrix.h"
#include "ao/modes/actuator_positions.h"

/* Noll's polynomial `index` (1 is piston, 2 and 3 tilts, 4 focus), with an rms of 1 on the disc. */
double basis_zernike_at(int index, struct place place);

/* These make (count, actuators), without piston; `count` is less than the places that are known.
 * Zernikes begin at Noll's 2. Karhunen-Loeve modes have an rms of 1 over the actuators, and those
 * with the most turbulence come first. */
bool basis_zernike(struct matrix *modes, int count, const struct place *places, int actuators,
                   struct error *error);
bool basis_karhunen_loeve(struct matrix *modes, int count, const struct place *places,
                          int actuators, struct error *error);

/* The covariance of Kolmogorov turbulence between the actuators, less piston, up to a factor. It
 * fills a square matrix, which may be resident. */
bool basis_turbulence(const struct matrix *covariance, const struct place *places,
                      struct error *error);

/* Gives each row an rms of 1, and a sign that does not depend on the library that made it. */
bool basis_normalise(const struct matrix *modes, struct error *error);

/* A chequerboard of 1 and -1, or all 0 if the actuators are not on a square grid. */
bool basis_waffle(double *shape, const struct place *places, int actuators, struct error *error);
