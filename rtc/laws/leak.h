/* What the leaks and the limits take from a state at each frame. */
#pragma once

/* Either array may be NULL: for the one leak, and for no limits. */
struct leak {
    const float *leaks, *limits;
};

/* change = (1 - leak) * clip(state, limit) - state, without the cancellation. */
void leak_apply(float *change, const float *state, struct leak leaks, float leak, int count);
