/* All that a minimum-variance matrix needs to know of the sky, from the loop's own frames. */
#pragma once

#include "ao/tomography/asterism.h"
#include "ao/tomography/heights.h"

struct profiler {
    struct survey survey; /* takes the frames, and has the noise after a fit */
    struct height_bins bins;
    struct turbulence prior;
};

struct profile {
    bool still;    /* no turbulence was seen, so the rest is the prior, or what is usual */
    bool resolved; /* the heights were measured */
    struct turbulence by_height; /* with the winds of the prior, or else only their speed */
    struct turbulence by_wind;   /* the same, shared out among the winds that were measured */
    struct asterism_error asterism;
};

/* The prior's r0 may be 0. Its heights are kept unless the profiler `learns_heights`, and the stars
 * allow that. The caller frees it, whether this failed or not. */
bool profiler_begin(struct profiler *profiler, const struct system_model *model,
                    const struct turbulence *prior, bool learns_heights, struct error *error);
void profiler_free(struct profiler *profiler); /* leaves it zeroed */

/* Without `winds`, the two turbulences are the same. */
bool profiler_fit(struct profile *profile, struct profiler *profiler, bool winds,
                  struct error *error);
