/* The notches for the lines that a closed loop's telemetry shows. */
#pragma once

#include "ao/control/tuning.h"

struct vibration_plan {
    struct array table; /* control.vibrations; without values if no mode gets a notch */
    bool differs;       /* from the law's own, by enough to matter */
    int count;
    double frequencies[LAW_MAX_VIBRATIONS]; /* of the lines that are rejected, rising */
    int unsafe;                             /* lines left alone, since no notch has the margin */
};

/* Of the request it needs the law, the gain and the leak. The series has a spectrum (lines.h), and
 * the plan is to last for `lifetime` frames. The caller frees the zeroed plan's table. */
bool vibrations_plan(struct vibration_plan *plan, const struct tuning_request *request,
                     const struct series *series, int lifetime, struct error *error);
