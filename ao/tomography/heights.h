/* r0 and the layers' strengths, from a survey's cross-spectra within each frame. */
#pragma once

#include "ao/tomography/survey.h"

/* The cross-spectra that each bin of height would give, for r0 = 1 m. */
struct height_bins {
    struct turbulence layers; /* the bins; or, if they are not `resolved`, a profile taken whole */
    bool resolved;
    struct matrix spectra; /* a row for each: (pairs, waves) complex values */
};

/* Sets `resolved`, and then the bins too. */
void heights_choose_bins(struct height_bins *bins, const struct survey *survey);

/* The heights are resolved if that is `wanted` and the stars lie far enough apart. Otherwise only
 * r0 is fitted, for the profile of `prior`. The caller frees `spectra` either way. */
bool heights_begin(struct height_bins *bins, const struct survey *survey,
                   const struct system_model *model, const struct turbulence *prior, bool wanted,
                   struct error *error);

/* r0 is infinite if the air is still. */
bool heights_fit(struct turbulence *found, const struct height_bins *bins,
                 const struct survey *survey, struct error *error);
