/* Watches for a closed loop that does harm, or nothing. Telemetry alone cannot tell that from a
 * healthy loop in worse turbulence, so growth only raises a doubt, and a check settles it: first
 * small nudges, and if the sensor does not see those, a moment of open loop. It runs after the
 * send, and only judges; the state machine acts. docs/reference/trips.md has the rules. */
#pragma once

#include "rtc/loop/trips.h"

enum divergence_phase {
    DIVERGENCE_WATCHING,
    DIVERGENCE_LISTENING, /* to what the product does by itself */
    DIVERGENCE_NUDGING,
    DIVERGENCE_OPENING,
    DIVERGENCE_OPEN,
};

/* Sums of squares. */
struct loop_powers {
    float slopes, error, correction, disturbance; /* the error is the product, unfolded */
};

struct divergence_watch {
    int slopes, actuators;
    float harmless; /* the power of a correction that is too small to matter */

    bool started, resumed;
    float first_power;       /* of the slopes */
    struct loop_powers mean; /* of the latest frames */
    struct loop_powers last;
    bool jumped;                /* the last frame's slopes, far above all before */
    struct loop_powers trusted; /* more than this raises a doubt */
    int doubted_frames;
    bool checked_early; /* in this doubt */
    int64_t doubted_ns, last_ns;

    enum divergence_phase phase;
    int frames; /* in the phase */
    int nudges_seen, nudges_missed;
    float *nudge; /* a part of the correction, negated */
    float nudge_power;
    float along[2];     /* the product along the nudge, in nudges, of the last two frames */
    float unrest;       /* the largest change of that without a nudge */
    float answer;       /* the first change beyond that after one, or 0 */
    float closed_along; /* its mean before the loop opened */
    float open_along, open_power;     /* sums since */
    float *previous;                  /* product */
    float closed_motion, open_motion; /* mean powers of its change from frame to frame */
    int strikes;                      /* checks in a row that found the open loop a little better */

    atomic_bool in_doubt; /* these may be read from any thread */
    _Atomic float growth; /* of the slopes' power since the first frame */
    _Atomic uint64_t checks;
};

bool divergence_init(struct divergence_watch *watch, int slopes, int actuators,
                     const struct guard_limits *limits, struct error *error);
void divergence_free(struct divergence_watch *watch);

/* Ends a check, and forgets a doubt. Without `keeps_correction` the next frame starts afresh. */
void divergence_reset(struct divergence_watch *watch, bool keeps_correction);

/* The air has gone on while the mirror stood, so the next frame shows anew what is to be corrected.
 */
static inline void divergence_resume(struct divergence_watch *watch)
{
    watch->resumed = true;
}

/* A frame that was answered in the state `closed`. */
struct divergence_frame {
    const float *slopes, *product, *correction;
    const float *disturbance; /* or NULL */
    float folded_gain;        /* what the product is of the error, by design */
    int settling_frames;      /* within which the sensor sees all of a command */
    bool arrived;             /* while it opens: the mirror has lost its correction */
    int64_t now_ns;
};

struct trip divergence_watch_frame(struct divergence_watch *watch,
                                   const struct trip_settings *settings,
                                   const struct divergence_frame *frame);

/* What to add to the next command, or NULL. */
const float *divergence_nudge(const struct divergence_watch *watch);

/* Whether the next command must do without the correction. */
static inline bool divergence_opens(const struct divergence_watch *watch)
{
    return watch->phase == DIVERGENCE_OPENING || watch->phase == DIVERGENCE_OPEN;
}
