/* What state_machine.c, state_machine_frame.c and state_machine_clock.c share. */
#pragma once

#include "base/core/counter.h"
#include "rtc/loop/state_machine.h"

/* Puts a closed loop on hold for lost light. */
void steering_hold_for(struct steering *steering, struct trip loss);

static inline bool steering_holds_for_light(const struct steering *steering)
{
    struct trip held = steering->held;
    return held.kind != TRIP_NONE;
}

static inline struct guard_outcome steering_note_sent(struct steering *steering,
                                                      struct guard_outcome outcome)
{
    if (outcome.send_errno)
        steering_trip(steering, (struct trip){TRIP_SEND, outcome.send_errno});
    if (!outcome.taken)
        return outcome;
    counter_add(&steering->clipped, outcome.clipped && !outcome.refused);
    counter_add(&steering->refused, outcome.refused);
    counter_add(&steering->commands, 1);
    return outcome;
}
