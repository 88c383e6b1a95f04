/* What the control step tells of its result. */
#pragma once

#include "ao/reconstruct/reconstructor.h"
#include "tools/calibrate/calibrate.h"

void inverse_report(struct calibration *run, const struct inverse *inverse,
                    const struct inverse_request *request);
