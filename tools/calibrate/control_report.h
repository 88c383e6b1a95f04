/* What the control step tells of its result. */
#pragma once

#include "ao/reconstruct/reconstructor.h"
#include "tools/calibrate/calibrate.h"

void control_report(struct calibration *run, const struct reconstructor *reconstructor,
                    const struct reconstructor_request *request);
