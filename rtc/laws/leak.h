/* What the leaks and the limits take from a state at each frame. */
#pragma once

/* Either array may be NULL: for the one leak, and for no limits. */
struct fading {
    const float *leaks, *limits;
};

/* change = (1 - leak) * clip(state, limit) - state, without the cancellation. */
void fading_apply(float *change, const float *state, struct fading fading, float leak, int count);
