/* Whether the stars lie where they are said to. A high layer shifts from star to star along the
 * line between them, so an asterism that is turned or mirrored against the pupil shows in a survey.
 */
#pragma once

#include "ao/tomography/survey.h"

struct asterism_error {
    bool found;
    bool mirrored; /* y is to be negated first */
    double turn;   /* and then this many radians, from x towards y */
};

bool asterism_check(struct asterism_error *wrong, const struct survey *survey,
                    const struct turbulence *bins, struct error *error);

struct asterism_text {
    char text[256];
};

/* What is wrong, and the remedy. */
struct asterism_text asterism_describe(const struct asterism_error *wrong);
