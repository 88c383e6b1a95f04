/* The control matrix that leaves the least variance on the target, for pseudo-open-loop control.
 * With s the slopes, p the target's wavefront, F the influence functions and N the noise, it is
 *
 *     (F'F + e)^-1 F' Cps (Css + N)^-1
 *
 * For a field, F'F and F'Cps are summed over the directions. */
#pragma once

#include "ao/model/model.h"
#include "ao/tomography/turbulence.h"

struct minimum_variance_request {
    const struct system_model *model; /* which knows the diameter and the stroke */
    const struct turbulence *turbulence;
    const struct array *directions; /* (N, 2) in arcseconds; the axis if it has no values */
    const double *noise;            /* (slopes): each one's variance; infinite for one to ignore */
    const bool *masked;             /* (actuators), or NULL */
    const struct array *slaves;     /* (N, 3) as mirror.slaves, or NULL */
    bool ignores_focus[MAX_SENSORS];
    double delay;        /* in frames */
    int past_frames;     /* to predict from, besides the newest; 0 for no prediction */
    double memory_bytes; /* that the solver may take */

    /* May be NULL. Comes between the stages, and may end the work. */
    bool (*progress)(void *context, double fraction, struct error *error);
    void *context;
};

/* Mean squares of the residual path, in square metres, over the pupil and the directions. */
struct error_budget {
    double fitting, tomography, noise, delay;
};

static inline double error_budget_total(const struct error_budget *budget)
{
    return budget->fitting + budget->tomography + budget->noise + budget->delay;
}

/* For control.law = pol, with no leak. */
struct minimum_variance {
    struct array control;    /* (actuators, slopes) */
    struct array prediction; /* (past frames, actuators, actuators), if any */
    struct array filter;     /* with those: the one factor that multiplies their sum */
    double gain;
    struct error_budget budget;
};

/* Refuses a system that needs more than there is. It uses neither the turbulence nor the noise. */
bool minimum_variance_check(const struct minimum_variance_request *request, struct error *error);

/* The caller frees the result, whether this failed or not. */
bool minimum_variance_make(struct minimum_variance *result,
                           const struct minimum_variance_request *request, struct error *error);
void minimum_variance_free(struct minimum_variance *result);
