/* What goes by the clock: ramps without frames, and the trips that wait for a time. */
#include "base/os/clock.h"
#include "rtc/loop/state_machine_parts.h"

/* While frames come, they alone carry the commands of `open` and `hold`. After so long without one,
 * the clock takes over. */
#define NO_FRAMES_NS (500 * NS_PER_MS)

/* Sends the next command of a ramp to `shape`, unless the mirror has it. False if that failed. */
static bool ramp(struct state_machine *machine, struct demand shape, int64_t now_ns)
{
    if (guard_arrived(machine->guard, shape)) {
        machine->settled = true;
        return true;
    }
    struct guard_outcome outcome =
        state_machine_note_sent(machine, guard_ramp(machine->guard, shape, machine->last_frame));
    machine->next_ramp_ns = now_ns + machine->generation->settings.ramp_ns;
    if (!outcome.send_errno)
        machine->settled = outcome.refused || guard_arrived(machine->guard, shape);
    return !outcome.send_errno;
}

static int64_t tick_parking(struct state_machine *machine, int64_t now_ns)
{
    if (!machine->settled && now_ns >= machine->next_ramp_ns) {
        bool sent = ramp(machine, demand_of_shape(machine->generation->park), now_ns);
        machine->parking = sent ? PARKING_UNDER_WAY : PARKING_BLOCKED;
    }
    struct guard_repeats repeats = guard_repeat(machine->guard, now_ns);
    if (machine->settled && repeats.done && machine->parking != PARKING_DONE)
        machine->parking = PARKING_DONE;
    return machine->settled ? repeats.due_ns : LESSER(machine->next_ramp_ns, repeats.due_ns);
}

static int64_t tick_without_frames(struct state_machine *machine, int64_t now_ns)
{
    int64_t due_ns = GREATER(machine->quiet_since_ns + NO_FRAMES_NS, machine->next_ramp_ns);
    if (machine->settled || now_ns < due_ns)
        return machine->settled ? INT64_MAX : due_ns;
    ramp(machine, law_held_demand(&machine->law), now_ns);
    return machine->next_ramp_ns;
}

static int64_t watch_camera(struct state_machine *machine, int64_t now_ns)
{
    int64_t timeout_ns = machine->generation->settings.camera_timeout_ns;
    int64_t left_ns = timeout_ns - (now_ns - machine->quiet_since_ns);
    if (left_ns <= 0) /* unless it is this thread that was held up */
        left_ns = timeout_ns - (now_ns - *machine->heard_ns);
    if (left_ns <= 0)
        state_machine_trip(machine,
                           (struct trip){TRIP_CAMERA_SILENT, (int)(timeout_ns / NS_PER_MS)});
    return now_ns + LESSER(left_ns, NS_PER_S);
}

static bool light_stays_lost(const struct state_machine *machine, int64_t now_ns)
{
    if (recovery_waits(&machine->recovery))
        return now_ns - machine->recovery.lost_ns >= machine->generation->settings.trips.recover_ns;
    for (int i = 0; state_machine_holds_for_light(machine) && i < machine->sensors; i++)
        if (machine->lights[i].lost && now_ns - machine->lights[i].lost_since_ns >=
                                           machine->generation->settings.trips.light_ns)
            return true;
    return false;
}

int64_t state_machine_tick(struct state_machine *machine, int64_t now_ns)
{
    if (light_stays_lost(machine, now_ns))
        state_machine_trip(machine, machine->held);
    enum state state = machine->state;
    if (state_machine_needs_camera(machine))
        return watch_camera(machine, now_ns);
    if (state == STATE_OPEN || state == STATE_HOLD)
        return tick_without_frames(machine, now_ns);
    return machine->parking == PARKING_NOT_ASKED ? INT64_MAX : tick_parking(machine, now_ns);
}
