/* What goes by the clock: ramps without frames, and the trips that wait for a time. */
#include "base/os/clock.h"
#include "rtc/loop/state_machine_parts.h"

/* While frames come, they alone carry the commands of `open` and `hold`. After so long without one,
 * the clock takes over. */
#define NO_FRAMES_NS (500 * NS_PER_MS)

/* Sends the next command of a ramp to `shape`, unless the mirror has it. False if that failed. */
static bool ramp(struct steering *steering, struct demand shape, int64_t now_ns)
{
    if (guard_arrived(steering->guard, shape)) {
        steering->settled = true;
        return true;
    }
    struct guard_outcome outcome =
        steering_note_sent(steering, guard_ramp(steering->guard, shape, steering->last_frame));
    steering->next_ramp_ns = now_ns + steering->generation->settings.ramp_ns;
    if (!outcome.send_errno)
        steering->settled = outcome.refused || guard_arrived(steering->guard, shape);
    return !outcome.send_errno;
}

static int64_t tick_parking(struct steering *steering, int64_t now_ns)
{
    if (!steering->settled && now_ns >= steering->next_ramp_ns) {
        bool sent = ramp(steering, demand_of_shape(steering->generation->park), now_ns);
        steering->parking = sent ? PARKING_UNDER_WAY : PARKING_BLOCKED;
    }
    struct guard_repeats repeats = guard_repeat(steering->guard, now_ns);
    if (steering->settled && repeats.done && steering->parking != PARKING_DONE)
        steering->parking = PARKING_DONE;
    return steering->settled ? repeats.due_ns : LESSER(steering->next_ramp_ns, repeats.due_ns);
}

static int64_t tick_without_frames(struct steering *steering, int64_t now_ns)
{
    int64_t due_ns = GREATER(steering->quiet_since_ns + NO_FRAMES_NS, steering->next_ramp_ns);
    if (steering->settled || now_ns < due_ns)
        return steering->settled ? INT64_MAX : due_ns;
    ramp(steering, law_held_demand(&steering->law), now_ns);
    return steering->next_ramp_ns;
}

static int64_t watch_camera(struct steering *steering, int64_t now_ns)
{
    int64_t timeout_ns = steering->generation->settings.camera_timeout_ns;
    int64_t left_ns = timeout_ns - (now_ns - steering->quiet_since_ns);
    if (left_ns <= 0) /* unless it is this thread that was held up */
        left_ns = timeout_ns - (now_ns - *steering->heard_ns);
    if (left_ns <= 0)
        steering_trip(steering, (struct trip){TRIP_CAMERA_SILENT, (int)(timeout_ns / NS_PER_MS)});
    return now_ns + LESSER(left_ns, NS_PER_S);
}

static bool light_stays_lost(const struct steering *steering, int64_t now_ns)
{
    for (int i = 0; steering_holds_for_light(steering) && i < steering->sensors; i++)
        if (steering->lights[i].lost && now_ns - steering->lights[i].lost_since_ns >=
                                            steering->generation->settings.trips.light_ns)
            return true;
    return false;
}

int64_t steering_tick(struct steering *steering, int64_t now_ns)
{
    if (light_stays_lost(steering, now_ns))
        steering_trip(steering, steering->held);
    enum state state = steering->state;
    if (state == STATE_CLOSED)
        return watch_camera(steering, now_ns);
    if (state == STATE_OPEN || state == STATE_HOLD)
        return tick_without_frames(steering, now_ns);
    return steering->parking == PARKING_NOT_ASKED ? INT64_MAX : tick_parking(steering, now_ns);
}
