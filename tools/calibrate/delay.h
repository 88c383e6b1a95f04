/* Each mirror's delay, for the steps that need it. */
#pragma once

#include "tools/calibrate/calibrate.h"

#define DELAY_USUAL_FRAMES 100 /* to fit */
#define DELAY_USUAL_MAX 16     /* frames, to look for */

/* Gives a delay for each mirror, and sets run->lags unless --settle has. */
bool delay_measure(struct calibration *run, int max_delay, int frames, struct delay *delays,
                   struct error *error);

/* The same for the lags alone. */
bool delay_find_lags(struct calibration *run, struct error *error);
