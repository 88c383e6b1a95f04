/* Shapes to measure and to align a mirror with. Each is a row. */
#pragma once

#include "ao/linalg/matrix.h"
#include "ao/modes/actuator_positions.h"

/* At least so many rows of +1 and -1, whose columns are orthogonal. */
bool patterns_hadamard(struct matrix *patterns, int least_rows, int columns, struct error *error);

/* One actuator at a time. */
bool patterns_zonal(struct matrix *patterns, int count, struct error *error);

/* Puts ones into `shape` where the letter F lies. */
bool patterns_letter(double *shape, const struct place *places, int count, struct error *error);

/* Gives each a largest magnitude of 1. */
void patterns_normalise(const struct matrix *patterns);
