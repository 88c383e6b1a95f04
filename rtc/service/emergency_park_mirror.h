/* Parks one mirror, from the last command in its journal. Nothing here logs, as a log can block. */
#pragma once

#include "rtc/service/handover.h"

struct mirror_parking {
    struct watch *watch;
    struct journal *journal;
    const struct mirror_config *mirror_config;
    const struct aortc_mirror_driver *driver;
    struct guard_limits limits;
    int first; /* of its actuators, in the joined park shape */
    struct aortc_value values[DEVICES_MAX_KEYS];
    int64_t ramp_ns, give_up_ns;
    float park[MAX_ACTUATORS], last[MAX_ACTUATORS];
};

/* Checks that mirror's part of the plan, which is kept, and loads its driver. */
bool mirror_park_prepare(struct mirror_parking *one, const struct plan *plan, int mirror,
                         struct watch *watch, struct error *error);

/* Each returns what became of the mirror, in words, or NULL. The first needs its lock held. */
const char *mirror_park(struct mirror_parking *one, struct error *error);
const char *mirror_lock_and_park(struct mirror_parking *one, struct error *error);
