/* Watches a sensor's light. It only judges; the state machine acts. docs/reference/trips.md has the
 * rules. */
#pragma once

#include "rtc/loop/snr.h"
#include "rtc/loop/trips.h"

struct patch_watch {
    bool was_lit;
    int clear_looks; /* in a row */
    int noisy_looks; /* counts up while it gives slopes from noise, else down */
};

struct light_watch {
    bool known, lost;
    float level;           /* what the light should be */
    float last;            /* of the frame before */
    float floor;           /* what it is while lost */
    int64_t lost_since_ns; /* while lost */
    struct trip verdict;   /* on the latest frame, in any state */

    /* From the latest look at the pixels. */
    bool looked;
    int quiet_looks; /* in a row, that found all well */
    float looked_light, looked_power;
    float evidence;         /* for a signal, in sigmas, over the latest few */
    bool stands_out;        /* of the noise */
    enum trip_kind finding; /* TRIP_NONE, or what is wrong with them */

    float clear_power, clear_light; /* when the signal last towered over the darker pixels */
    int towering_looks;
    struct patch_watch patches[SNR_MAX_PATCHES];
};

/* Whether a frame with this light must not be answered before a look at its pixels. */
static inline bool light_needs_look(const struct light_watch *watch, float light)
{
    return !watch->looked || watch->finding != TRIP_NONE || light < watch->looked_light / 2;
}

/* Whether the last look left nothing to follow up, and the light has hardly changed since. */
bool light_is_steady(const struct light_watch *watch, float light);

/* While `guarding`, the mirror has a correction. */
void light_watch_look(struct light_watch *watch, const struct trip_settings *settings,
                      struct snr snr, float light, bool guarding);

/* Takes a frame's light. While `guarding`, the level cannot sink and a loss is returned. */
struct trip light_watch_frame(struct light_watch *watch, const struct trip_settings *settings,
                              float light, bool guarding, int64_t now_ns);
