/* What minimum_variance.c and prediction.c share. */
#pragma once

#include "ao/tomography/target.h"

struct estimator {
    const struct minimum_variance_request *request;
    struct minimum_variance *result;
    struct covariance covariance;
    struct target target;
    struct matrix control; /* resident, (slopes, actuators): the transpose of the result's */

    /* A row each of the slopes' variances: the noise that reaches the mirror, and what stands for
     * the errors of the model. */
    struct matrix noise, doubt;
    double whole; /* the variance of the target's wavefront */
};

bool estimator_progress(const struct estimator *work, double fraction, struct error *error);

/* prediction.c. Makes the result's prediction and filter, and corrects its budget. */
bool estimator_predict(struct estimator *work, struct error *error);
