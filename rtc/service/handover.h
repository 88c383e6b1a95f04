/* All that it takes to park the mirror once the loop's process is gone. It is a mapped file, so it
 * also outlasts the guardian. */
#pragma once

#include "mirror/guard.h"
#include "rtc/devices/mirror_config.h"
#include "rtc/loop/watch.h"
#include "rtc/service/instance_lock.h"

/* The part that is fixed from the moment that the loop is ready. */
struct plan {
    struct mirror_config mirrors[MAX_MIRRORS];
    struct guard_limits limits;
};

struct handover {
    _Atomic uint64_t format; /* 0 until the plan is whole */
    uint64_t checksum;       /* of the plan */
    struct plan plan;
    struct watch watch;
};

/* Maps the instance's journal, or a new one in place of one that holds no plan. Another version's
 * plan is refused, since its mirror may still be driven. */
struct handover *handover_map(const struct instance_lock *instance, struct error *error);

void handover_clear(struct handover *handover);

/* Declares the plan whole. */
void handover_seal(struct handover *handover);

/* False if the plan has been damaged since. */
bool handover_copy_plan(const struct handover *handover, struct plan *plan, struct error *error);

/* Whether the mirror was driven under a whole plan. */
bool handover_driven(const struct handover *handover);
