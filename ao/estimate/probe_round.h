/* One round of a probe: its signs, and what the frames showed of them. */
#pragma once

#include "ao/estimate/impulse_response.h"
#include "ao/estimate/probing.h"

#include <stdint.h>

/* It begins as zeros, but for its first three members. */
struct probe_round {
    const struct system_layout *layout;
    const double *delays; /* of each mirror, in frames */
    struct lags lags;     /* of them all */

    struct array signs; /* (frames, actuators), to be played over and over */
    struct probing probing;
    struct matrix blocks; /* (blocks, slopes + actuators): the means of the frames' values */
    double power;         /* the slopes' mean square, in those */

    int frames, length;          /* so far, and in all */
    int unsettled;               /* the first frames, which do not count */
    uint64_t position, unbroken; /* the latest frame's; how many have come in a row */
    struct matrix sent;          /* the latest commands, by position */
    struct matrix step, before;  /* one row each: a frame's slopes and the command that it saw */
    uint64_t stepped;            /* the position of `before`, or 0 */
};

/* Each step is held until a frame has seen nothing else. */
static inline int probe_round_hold(const struct probe_round *round)
{
    return round->lags.last - round->lags.first + 1;
}

/* Forgets the last round, and draws signs of each actuator's amplitude. `length` becomes at least
 * the two counts of frames together. */
bool probe_round_begin(struct probe_round *round, const float *amplitudes, int unsettled,
                       int frames, uint64_t seed, struct error *error);
void probe_round_free(struct probe_round *round);

/* The slopes and then the command of the frame that came `position` after the first signs'. */
void probe_round_add(struct probe_round *round, uint64_t position, const float *values);

/* False if so many frames were lost that few steps had the one before them. */
bool probe_round_is_whole(const struct probe_round *round);
