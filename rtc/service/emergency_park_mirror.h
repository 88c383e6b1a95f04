/* Parks one mirror, from the last command in its journal. Nothing here logs, as a log can block. */
#pragma once

#include "rtc/service/handover.h"

struct rescue {
    struct watch *watch;
    struct journal *journal;
    const struct mirror_recipe *recipe;
    const struct aortc_mirror_driver *driver;
    struct guard_limits limits;
    int first; /* of its actuators, in the joined park shape */
    struct aortc_value values[DEVICES_MAX_KEYS];
    int64_t ramp_ns, give_up_ns;
    float park[MAX_ACTUATORS], last[MAX_ACTUATORS];
};

/* Checks that mirror's part of the plan, which is kept, and loads its driver. */
bool rescue_prepare(struct rescue *rescue, const struct plan *plan, int mirror, struct watch *watch,
                    struct error *error);

/* Each returns what became of the mirror, in words, or NULL. The first needs its lock held. */
const char *rescue_park(struct rescue *rescue, struct error *error);
const char *rescue_lock_and_park(struct rescue *rescue, struct error *error);
