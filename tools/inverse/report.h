/* What the control step tells of its result. */
#pragma once

#include "tools/calibrate/calibrate.h"
#include "tools/inverse/inverse.h"

void inverse_report(struct calibration *run, const struct inverse *inverse,
                    const struct inverse_request *request);
