/* The answer to a frame. */
#include "base/clock.h"
#include "rtc/loop/steering_parts.h"

/* Before the frame is answered, so that not one command is made from noise. */
static void watch_light(struct steering *steering, const struct steering_frame *frame)
{
    bool closed = steering->state == STATE_CLOSED;
    bool guarding = closed || steering->state == STATE_HOLD;
    struct trip loss = {TRIP_NONE, 0};
    for (int i = 0; i < steering->sensors; i++) {
        struct trip own =
            light_watch_frame(&steering->lights[i], &steering->generation->settings.trips,
                              frame->lights[i], guarding, frame->now_ns);
        if (closed && own.kind != TRIP_NONE) {
            steering->lights[i].lost_since_ns = frame->now_ns;
            loss = own;
        }
    }
    if (loss.kind != TRIP_NONE)
        steering_hold_for(steering, loss);
}

static struct guard_outcome send(struct steering *steering, struct demand demand)
{
    return steering_note_sent(steering, guard_send(steering->guard, demand, steering->last_frame));
}

static struct guard_outcome correct(struct steering *steering, const struct steering_frame *frame)
{
    struct guard_outcome outcome = send(steering, law_demand(&steering->law, frame->product));
    if (outcome.send_errno)
        return outcome;
    steering->refused_run = outcome.refused ? steering->refused_run + 1 : 0;
    if (outcome.refused) {
        steering_note_damage(steering, steering->refused_run);
        return outcome;
    }
    steering->corrected = true;
    struct guard_saturation worst = guard_saturation(steering->guard);
    steering_trip(steering, saturation_watch_command(
                                &steering->saturation, &steering->generation->settings.trips,
                                worst.saturated, worst.actuators, frame->now_ns));
    return outcome;
}

struct steering_answer steering_answer(struct steering *steering,
                                       const struct steering_frame *frame)
{
    atomic_store_explicit(&steering->last_frame, frame->number, memory_order_relaxed);
    steering->answered++;
    law_begin_frame(&steering->law, frame->number);
    watch_light(steering, frame);
    enum state state = steering->state;
    if (!steering_drives(steering))
        return (struct steering_answer){.state = state, .sent_ns = clock_now_ns()};
    struct guard_outcome outcome = state == STATE_CLOSED
                                       ? correct(steering, frame)
                                       : send(steering, law_held_demand(&steering->law));
    steering->quiet_since_ns = outcome.sent_ns;
    return (struct steering_answer){state, !outcome.send_errno, outcome.clipped, outcome.sent_ns};
}

bool steering_learn(struct steering *steering, const float *product)
{
    if (!steering->corrected)
        return true;
    steering->corrected = false;
    const struct generation *generation = steering->generation;
    if (!law_advance(&steering->law, product, steering->guard))
        return false;
    if (generation->offload)
        offload_step(generation->offload, generation->settings.offload_rates, &steering->law,
                     guard_command(steering->guard));
    return true;
}

void steering_rehearse(struct steering *steering)
{
    guard_rehearse(steering->guard, law_demand(&steering->law, steering->law.past));
}
