/* The layers' winds, from how a survey's waves turn from frame to frame. */
#pragma once

#include "ao/tomography/survey.h"

/* The rms speed in metres a frame, from how soon the waves part from what they were. */
bool winds_speed(double *speed, const struct survey *survey, struct error *error);

/* Shares out the layers of `turbulence` among the winds that it finds. Where the stars tell no
 * heights (`resolved`), there is a layer for each wind, and the faster ones are taken as higher. */
bool winds_fit(struct turbulence *turbulence, const struct survey *survey, bool resolved,
               double speed, struct error *error);
