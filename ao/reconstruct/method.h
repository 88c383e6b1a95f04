/* A reconstructor's method: the step from responses to a control matrix. Weights, slaves, unseen
 * shapes, the basis and the sharing among mirrors come before and after it, alike for all. */
#pragma once

#include "ao/reconstruct/reconstructor.h"

/* One mirror's, in balanced units. The matrices are resident. */
struct inverse_problem {
    const struct reconstructor_request *request;
    const struct matrix *responses; /* (unknowns, slopes): to actuators, or to a basis */
    const struct matrix *vectors;   /* (kept, unknowns): right singular ones */
    const double *singular;         /* (kept): their values */
    double largest;                 /* of all singular values */
};

struct reconstructor_method {
    const char *name; /* for --method */

    /* Makes (unknowns, slopes), which the caller frees either way. */
    bool (*invert)(const struct inverse_problem *problem, struct matrix *control,
                   struct error *error);
};

/* Ends with NULL. The first is the default. */
extern const struct reconstructor_method *const reconstructor_methods[];
