/* Where the mirrors lie for a pair of matrices. */
#pragma once

#include "ao/model/model.h"
#include "rtc/parameters/setup.h"

struct placement {
    struct registration registrations[MAX_MIRRORS];
    double angles[MAX_MIRRORS]; /* each one's mirror.rotation_deg that they allow for, in radians */
};

/* That of a setup whose interaction matrix has not been moved. */
struct placement placement_of_calibration(const struct setup *setup);

/* A copy that shares the model's tables. */
struct system_model placement_apply(const struct placement *placement,
                                    const struct system_model *model);
