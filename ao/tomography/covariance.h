/* The covariance of any two sets of rays through layered turbulence. It is integrated from the
 * spectrum once for each pair of kinds, into a table by baseline, and gathered from there. */
#pragma once

#include "ao/linalg/resident.h"
#include "ao/tomography/rays.h"
#include "ao/tomography/turbulence.h"

struct table_key;

struct covariance {
    struct slope_rays rays;
    double step_m; /* of the tables, which hold frequencies up to half its inverse */
    int side;

    struct matrix frequencies;    /* one row, along either axis */
    struct matrix spectrum;       /* at each pair of those, times its share of the plane */
    struct matrix cosines, sines; /* (side, frequencies) */

    struct matrix tables; /* a row for each that has been made */
    struct table_key *keys;
};

/* For the model's slopes, and for points of the pupil in directions up to `field` radians from the
 * axis. Later turbulence must have this one's outer scale, and reach no higher, nor travel further
 * than it does in `frames`. The caller frees it, whether this failed or not. */
bool covariance_begin(struct covariance *covariance, const struct system_model *model,
                      const struct turbulence *turbulence, double field, double frames,
                      struct error *error);
void covariance_free(struct covariance *covariance);

/* Adds to a resident matrix the covariance of the rows, in some frame, with the columns `lag`
 * frames later. With `upper`, what is below the diagonal may be left out. */
bool covariance_add(const struct matrix *sum, struct covariance *covariance,
                    const struct turbulence *turbulence, struct ray_bundle rows,
                    struct ray_bundle columns, double lag, bool upper, struct error *error);

/* The variance of the path at frequencies that the tables do not hold. */
double covariance_beyond(const struct covariance *covariance, const struct turbulence *turbulence);
