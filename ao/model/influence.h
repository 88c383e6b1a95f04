/* The mirrors' influence functions on a square grid of points within the pupil. A bump reaches few
 * of them, so only those are stored. */
#pragma once

#include "ao/model/model.h"

struct influence {
    int points, actuators;
    struct place *places; /* of the points, row by row */
    double step_m;        /* from one to the next */

    /* Actuator i adds values[k] metres at point indices[k], for k from starts[i] to starts[i + 1].
     */
    size_t *starts;
    int *indices;
    float *values;
};

/* Of all mirrors, towards a direction in radians. The grid has `across` points over the diameter,
 * at the middles of equal cells; 0 gives three to a pitch. The caller frees it either way. */
bool influence_make(struct influence *influence, const struct system_model *model,
                    struct place direction, int across, struct error *error);
void influence_free(struct influence *influence);

/* These make their first argument. No wavefront in them has piston. */

/* (actuators, points) */
bool influence_dense(struct matrix *dense, const struct influence *influence, struct error *error);

/* (count, actuators): the rms metres of Noll's 2, 3, ... in a command of 1. The polynomials are
 * made orthonormal on the points, so they allow for the obscuration. */
bool influence_zernikes(struct matrix *zernikes, const struct influence *influence, int count,
                        struct error *error);

/* The rms metres of a command of 1 or -1, at random, on each actuator of a mirror. */
double influence_of_random_signs(const struct influence *influence,
                                 const struct model_mirror *mirror);

/* Adds to (actuators, actuators), whose rows are `stride` apart, the mean over the pupil of one's
 * influence times another's, without piston. Both have the same points. */
bool influence_add_overlap(float *sums, size_t stride, double scale, const struct influence *rows,
                           const struct influence *columns, struct error *error);
