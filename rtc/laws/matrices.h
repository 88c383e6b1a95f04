/* The large products of a law, made in the background with BLAS. Each returns an array for the
 * caller to free, or NULL. */
#pragma once

#include "ao/linalg/matrix.h"

/* The pseudo-inverse, (count, actuators), of modes that are (actuators, count). Refuses modes that
 * are not independent. */
float *matrices_invert_modes(const float *modes, int actuators, int count, struct error *error);

/* (rows, inner) . (inner, columns) */
float *matrices_multiply(const float *left, const float *right, int rows, int inner, int columns,
                         struct error *error);

/* The same for a product that only these functions will read, so that it may stay on the solver's
 * GPU. The caller frees `room` instead, whether this failed or not. */
float *matrices_multiply_resident(struct matrix *room, const float *left, const float *right,
                                  int rows, int inner, int columns, struct error *error);

float *matrices_copy(const float *matrix, int rows, int columns, struct error *error);

/* In place. */
bool matrices_scale_rows(float *matrix, int rows, int columns, const float *factors,
                         struct error *error);
