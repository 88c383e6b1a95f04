/* What the service's keys say of the target and the actuators, for a minimum-variance matrix. */
#pragma once

#include "ao/tomography/minimum_variance.h"
#include "rtc/parameters/snapshot.h"

/* What the request points to. It begins zeroed, and the caller frees `slaves` either way. */
struct profile_request {
    bool masked[MAX_ACTUATORS];
    struct array slaves;
};

bool profile_request_fill(struct minimum_variance_request *request, struct profile_request *parts,
                          struct snapshot *snapshot, struct error *error);

/* Whether any of those keys has changed since that revision. */
bool profile_request_changed(const struct snapshot *snapshot, uint64_t revision);
