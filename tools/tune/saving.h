/* Puts a tuning into a set and into use. The folder of sets is claimed only meanwhile, so other
 * calibrations can run between rounds. */
#pragma once

#include "tools/tune/model.h"

/* All rounds save into one set, unless another calibration comes between.
 * `*skipped` tells a failure that another calibration has caused. */
bool tune_save(struct calibration *run, const struct tune_model *model, const struct tuning *tuning,
               int frames, bool *skipped, struct error *error);

/* Makes the set of the rounds so far current, unless a later calibration has gone on from it. */
bool tune_finish(struct calibration *run, struct error *error);
