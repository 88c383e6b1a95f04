/* A control matrix goes into use on one frame with the law that it needs. */
#pragma once

#include "ao/tomography/minimum_variance.h"
#include "tools/calibrate/calibrate.h"

bool control_law_save_minimum_variance(struct calibration *run,
                                       const struct minimum_variance *result,
                                       struct calibrate_file control,
                                       const struct calibrate_file interaction,
                                       struct error *error);

/* After a minimum-variance matrix, that is the configured law with a gain that suits it. */
bool control_law_save_least_squares(struct calibration *run, struct calibrate_file control,
                                    struct error *error);
