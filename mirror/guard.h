/* The one gate to the mirror: nothing else calls a driver's `send`. */
#pragma once

#include "base/error.h"
#include "mirror/guard_limits.h"
#include "mirror/journal.h"
#include "mirror/mirror.h"

#include <stdint.h>

/* base + scale * change, left unevaluated so that the guard works it out in its own single pass. */
struct demand {
    const float *base, *change;
    float scale;
};

static inline float demand_at(struct demand demand, int actuator)
{
    return demand.base[actuator] + demand.scale * demand.change[actuator];
}

static inline struct demand demand_of_shape(const float *shape)
{
    return (struct demand){shape, shape, 0};
}

struct guard;

/* The first command steps from `start`. The journal is the guard's until it is destroyed.
 * The limits are copied. They are one fixed-size structure without pointers, so another process
 * builds the same guard from a plain copy of them. */
struct guard *guard_create(struct mirror mirror, int actuators, const struct guard_limits *limits,
                           const float *start, struct journal *journal, struct error *error);
void guard_destroy(struct guard *guard);

/* The rest is for the output thread. */

struct guard_outcome {
    bool refused;    /* the demand was not finite, so the last command went again */
    int clipped;     /* actuators, neither disabled nor slaved, that are not at their demand */
    int send_errno;  /* 0 if the driver took the command */
    int64_t sent_ns; /* when the driver was called */
};

/* Sends a command as far towards `demand` as the limits allow. */
struct guard_outcome guard_send(struct guard *guard, struct demand demand, uint64_t frame);

/* Limits a demand and throws the result away, to warm the cache. */
void guard_rehearse(struct guard *guard, struct demand demand);

/* Whether the mirror has been sent as near to `demand` as it will ever get. */
bool guard_arrived(const struct guard *guard, struct demand demand);

/* The last command that the driver took; before the first, the starting shape. */
const float *guard_command(const struct guard *guard);

/* The one that it stepped from. */
const float *guard_command_before(const struct guard *guard);

/* How many actuators a limit other than the step holds back in that command. Disabled and
 * slaved ones never count. */
int guard_saturated(const struct guard *guard);

/* Changes the starting shape of a mirror that has had no command yet. */
void guard_restart(struct guard *guard, const float *start);

/* Whether the driver was ever called. */
bool guard_driven(const struct guard *guard);
