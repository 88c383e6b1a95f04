/* Least squares in a few parameters, by Levenberg and Marquardt's method. */
#pragma once

#include "ao/linalg/matrix.h"

#define NONLINEAR_MOST 16

struct nonlinear {
    int count, residual_count;
    double values[NONLINEAR_MOST]; /* the start, and then the result */
    double steps[NONLINEAR_MOST];  /* a change too small to matter; 0 holds the value */
    bool (*residuals)(void *context, const double *values, double *residuals, struct error *error);
    void *context;
};

/* The last call of `residuals` is with the result. */
bool nonlinear_fit(struct nonlinear *problem, struct error *error);
