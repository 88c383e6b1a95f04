/* The one way to the mirrors: nothing else calls a driver's `send`. Their commands are one joined
 * vector, in which each has its own range and its own limits. A mount is passed over by all that
 * sends a joined demand, so no state, ramp or parking moves it. */
#pragma once

#include "base/core/error.h"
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

/* It takes a mirror and a journal for each part of the limits. The first command steps from
 * `start`. The journals are the guard's until it is destroyed. The limits are copied. They are one
 * fixed-size structure without pointers, so another process builds the same guard from a plain copy
 * of them. */
struct guard *guard_create(const struct mirror *mirrors, int actuators,
                           const struct guard_limits *limits, const float *start,
                           struct journal *journals, struct error *error);
void guard_destroy(struct guard *guard);

/* The rest is for the output thread. */

struct guard_outcome {
    bool refused;    /* the demand was not finite, so the last command went again */
    int clipped;     /* actuators, neither disabled nor slaved, that are not at their demand */
    int send_errno;  /* the first failure; 0 if every driver took the command */
    int64_t sent_ns; /* when the last driver was called */
    bool taken;      /* by any of them */
};

/* Sends a command as far towards `demand` as the limits allow. */
struct guard_outcome guard_send(struct guard *guard, struct demand demand, uint64_t frame);

/* The same, but only to the mirrors that have not arrived. */
struct guard_outcome guard_ramp(struct guard *guard, struct demand demand, uint64_t frame);

/* These three are for a mount, and take its own part of a command. */

struct guard_move {
    int send_errno;
    bool at_limit; /* other than the step */
};

struct guard_move guard_move_mount(struct guard *guard, int mirror, const float *target,
                                   uint64_t frame);

/* Whether a move would leave it where it is taken to be. */
bool guard_mount_arrived(struct guard *guard, int mirror, const float *target);

/* Changes where it is taken to be, as far as the limits allow, and sends nothing. */
void guard_place_mount(struct guard *guard, int mirror, const float *position);

/* Called while a mirror is parked or on its way there. Where its driver may lose commands, sends
 * the last one again if that is due: GUARD_REPEATS times at short intervals, then ever more rarely.
 * A repeat is no new command, and keeps its count. */
#define GUARD_REPEATS 20

struct guard_repeats {
    bool done;      /* with those at short intervals */
    int64_t due_ns; /* the next; INT64_MAX for none */
};

struct guard_repeats guard_repeat(struct guard *guard, int64_t now_ns);

/* Makes those at short intervals, sleeping between them. Not for a real-time thread. */
void guard_finish_repeats(struct guard *guard);

/* Starts the repeats over, as each command does. */
void guard_repeat_afresh(struct guard *guard);

/* Limits a demand and throws the result away, to warm the cache. */
void guard_rehearse(struct guard *guard, struct demand demand);

/* Whether each mirror has been sent as near to `demand` as it will ever get. */
bool guard_arrived(const struct guard *guard, struct demand demand);

/* The last command that each driver took; before the first, the starting shape. */
const float *guard_command(const struct guard *guard);

/* The one that it stepped from. */
const float *guard_command_before(const struct guard *guard);

/* Of the mirror with the largest share of them: how many actuators a limit other than the step
 * holds back in that command. Disabled and slaved ones never count, nor do mounts. */
struct guard_saturation {
    int mirror, saturated, actuators;
};

struct guard_saturation guard_saturation(const struct guard *guard);

/* A bit for each mirror whose last send failed. */
unsigned guard_failing(const struct guard *guard);

/* Straight after a failed send: the first of those mirrors' own words for it, or "". */
const char *guard_explain(const struct guard *guard);

/* Mirrors that have failed since the last call may have been opened afresh, so they have not
 * arrived until they have taken another command. */
void guard_doubt_failed(struct guard *guard);

/* Changes the starting shape of a mirror that has had no command yet. A mount keeps its own. */
void guard_restart(struct guard *guard, const float *start);

/* Whether the driver was ever called. */
bool guard_driven(const struct guard *guard);
