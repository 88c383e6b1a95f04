/* The way through lost light and back, for the task `recover`. It runs after the send, and only
 * judges; the state machine acts. docs/reference/trips.md has the rules. */
#pragma once

#include "rtc/loop/trips.h"

enum recovery_phase {
    RECOVERY_NONE,
    RECOVERY_HOLDING,
    RECOVERY_EASING, /* to the flat */
    RECOVERY_FLAT,
    RECOVERY_CLOSING, /* by stages */
};

struct recovery {
    _Atomic enum recovery_phase phase; /* these two may be read from any thread */
    _Atomic uint64_t closings;
    int frames;     /* in the phase; once closed, since it closed */
    int lit_frames; /* in a row */
    int attempts;   /* closings in a row that did not last */
    int64_t lost_ns;
};

/* Whether the loop is on a hold that it will end by itself. */
static inline bool recovery_waits(const struct recovery *recovery)
{
    enum recovery_phase phase = recovery->phase;
    return phase != RECOVERY_NONE && phase != RECOVERY_CLOSING;
}

/* For every change of state, and for a user's hold. */
void recovery_end(struct recovery *recovery);

/* After a loss has put the loop on hold. False if it has tried too often. */
bool recovery_begin(struct recovery *recovery, const struct trip_settings *settings,
                    int64_t now_ns);

struct recovery_step {
    float kept; /* of the correction; with 0 the law is emptied */
    bool closes;
};

/* Takes a frame while it waits. */
struct recovery_step recovery_wait(struct recovery *recovery, const struct trip_settings *settings,
                                   bool lit, int64_t now_ns);

/* After the loop has closed. Each gives the part of its step that the law takes in the next frame.
 */
float recovery_close(struct recovery *recovery, const struct trip_settings *settings, bool by_user);
float recovery_take_closed_frame(struct recovery *recovery);

const char *recovery_describe(enum recovery_phase phase); /* NULL for none */
