/* What is to be corrected: the wavefront at points of the pupil in some directions, and the
 * commands that fit it best. All matrices here are resident, and the caller frees them either way.
 */
#pragma once

#include "ao/tomography/covariance.h"
#include "ao/tomography/minimum_variance.h"

/* Of a bump's own variance. It holds back piston, and the actuators outside the pupil. */
#define TARGET_PENALTY 1.5e-4

struct target_view {
    struct ray_bundle points;
    struct sparse_columns influence; /* (points, actuators): slaves move with their masters */
};

struct target {
    struct target_view *views; /* one for each direction */
    int view_count, points, actuators;
    struct matrix penalties; /* one ordinary row: what is added to the metric's diagonal */
    struct matrix metric;    /* c' metric c is the variance of a command's wavefront */
    struct matrix inverse;   /* of that */
};

int target_points_across(const struct system_model *model);

/* How far the furthest direction is from the axis, in radians. */
double target_field(const struct minimum_variance_request *request);

bool target_begin(struct target *target, const struct minimum_variance_request *request,
                  struct error *error);
void target_free(struct target *target);

/* (slopes, actuators): the covariance of the slopes with the wavefront `lag` frames later, as each
 * influence function weighs it. Times `inverse`, it is that with the best command. */
bool target_covariance(struct matrix *result, const struct target *target,
                       struct covariance *covariance, const struct turbulence *turbulence,
                       double lag, struct error *error);

/* The wavefront's variance, and what the best command for one direction leaves of it. */
bool target_variances(double *whole, double *fitting, const struct target *target,
                      struct covariance *covariance, const struct turbulence *turbulence,
                      struct error *error);
