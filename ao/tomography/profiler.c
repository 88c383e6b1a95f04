#include "ao/tomography/profiler.h"

#include "ao/tomography/winds.h"

#define USUAL_R0_M 0.15  /* or a lenslet, on a bench that is smaller */
#define USUAL_SPEED 0.03 /* lenslets a frame */
#define STILL_R0 10      /* lenslets: with more, the slopes hold only noise and drift */

bool profiler_begin(struct profiler *profiler, const struct system_model *model,
                    const struct turbulence *prior, bool learns_heights, struct error *error)
{
    *profiler = (struct profiler){.prior = *prior};
    return survey_begin(&profiler->survey, model, error) &&
           heights_begin(&profiler->bins, &profiler->survey, model, prior, learns_heights, error);
}

void profiler_free(struct profiler *profiler)
{
    survey_free(&profiler->survey);
    matrix_free(&profiler->bins.spectra);
    *profiler = (struct profiler){0};
}

bool profiler_fit(struct profile *profile, struct profiler *profiler, bool winds,
                  struct error *error)
{
    struct survey *survey = &profiler->survey;
    struct turbulence *air = &profile->by_height;
    struct height_bins apart = {0}; /* the check of the stars needs bins, learnt or not */
    double speed = USUAL_SPEED * survey->lenslet_m;
    *profile = (struct profile){0};
    survey_finish(survey);
    if (!heights_fit(air, &profiler->bins, survey, error))
        return false;
    if ((profile->still = !(air->r0_m < STILL_R0 * survey->lenslet_m))) {
        *air = profiler->prior;
        air->r0_m = air->r0_m ? air->r0_m : fmin(USUAL_R0_M, survey->lenslet_m);
    } else {
        profile->resolved = profiler->bins.resolved;
        heights_choose_bins(&apart, survey);
        if (!winds_speed(&speed, survey, error) ||
            (apart.resolved && !asterism_check(&profile->asterism, survey, &apart.layers, error)))
            return false;
    }
    if (profile->asterism.found) { /* such heights mean nothing */
        double r0_m = air->r0_m;
        *air = profiler->prior;
        air->r0_m = r0_m;
        profile->resolved = apart.resolved = false;
    }
    turbulence_set_speed(air, speed);
    profile->by_wind = *air;
    return !winds || profile->still ||
           winds_fit(&profile->by_wind, survey, apart.resolved, speed, error);
}
