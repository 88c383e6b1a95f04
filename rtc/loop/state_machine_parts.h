/* What state_machine.c, state_machine_frame.c and state_machine_clock.c share. */
#pragma once

#include "base/core/counter.h"
#include "rtc/loop/state_machine.h"

/* Puts a closed loop on hold for lost light. */
void state_machine_hold_for(struct state_machine *machine, struct trip loss, int64_t now_ns);

void state_machine_close(struct state_machine *machine, bool by_user);

/* A loop that will close by itself has its camera watched as a closed one has. */
static inline bool state_machine_needs_camera(const struct state_machine *machine)
{
    return machine->state == STATE_CLOSED || recovery_waits(&machine->recovery);
}

static inline bool state_machine_holds_for_light(const struct state_machine *machine)
{
    struct trip held = machine->held;
    return held.kind != TRIP_NONE;
}

static inline struct guard_outcome state_machine_note_sent(struct state_machine *machine,
                                                           struct guard_outcome outcome)
{
    if (outcome.send_errno)
        state_machine_trip(machine, (struct trip){TRIP_SEND, outcome.send_errno});
    if (!outcome.taken)
        return outcome;
    counter_add(&machine->clipped, outcome.clipped && !outcome.refused);
    counter_add(&machine->refused, outcome.refused);
    counter_add(&machine->commands, 1);
    return outcome;
}
