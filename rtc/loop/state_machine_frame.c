/* The answer to a frame. */
#include "base/os/clock.h"
#include "rtc/loop/state_machine_parts.h"

#include <math.h>

static bool is_guarding(const struct steering *steering)
{
    return steering->state == STATE_CLOSED || steering->state == STATE_HOLD;
}

static void look_at_pixels(struct steering *steering, const struct steering_frame *frame,
                           int sensor)
{
    const struct generation *generation = steering->generation;
    const struct snr_sample *sample = &steering->samples[sensor];
    steering->looked_at[sensor] = steering->answered;
    if (generation->settings.trips.light_fraction > 0 && sample->patch_count > 0 &&
        isfinite(frame->lights[sensor]))
        light_watch_look(&steering->lights[sensor], &generation->settings.trips,
                         snr_measure(sample, generation->sensor_bank, frame->pixels, frame->format),
                         frame->lights[sensor], is_guarding(steering));
}

/* Before the frame is answered, so that not one command is made from noise. The pixels wait until
 * after the send, unless there is a reason to fear for them. */
static void watch_light(struct steering *steering, const struct steering_frame *frame)
{
    bool closed = steering->state == STATE_CLOSED, guarding = is_guarding(steering);
    struct trip loss = {TRIP_NONE, 0};
    steering->lit_ns = frame->now_ns;
    for (int i = 0; i < steering->sensors; i++) {
        if (light_needs_look(&steering->lights[i], frame->lights[i]))
            look_at_pixels(steering, frame, i);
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
    struct guard_outcome outcome = state == STATE_CLOSED && !divergence_opens(&steering->divergence)
                                       ? correct(steering, frame)
                                       : send(steering, law_held_demand(&steering->law));
    steering->quiet_since_ns = outcome.sent_ns;
    return (struct steering_answer){state, !outcome.send_errno, outcome.clipped, outcome.sent_ns};
}

static bool advance_law(struct steering *steering, const float *product)
{
    const struct generation *generation = steering->generation;
    if (!law_advance(&steering->law, product, steering->guard))
        return false;
    if (generation->offload)
        offload_step(generation->offload, generation->settings.offload_rates, &steering->law,
                     guard_command(steering->guard));
    return true;
}

static void watch_divergence(struct steering *steering, const struct steering_frame *frame,
                             const float *slopes)
{
    struct divergence_watch *watch = &steering->divergence;
    struct law *law = &steering->law;
    bool was_open = divergence_opens(watch);
    /* A mirror that follows a disturbance may never catch up. */
    bool arrived =
        was_open && (law->played || guard_arrived(steering->guard, law_held_demand(law)));
    struct divergence_frame seen = {.slopes = slopes,
                                    .product = frame->product,
                                    .correction = law->core.correction,
                                    .disturbance = law->played,
                                    .folded_gain = law->core.design->folded_gain,
                                    .settling_frames = law->core.design->settling_frames,
                                    .arrived = arrived,
                                    .now_ns = frame->now_ns};
    steering_trip(steering,
                  divergence_watch_frame(watch, &steering->generation->settings.trips, &seen));
    law_nudge(law, divergence_nudge(watch));
    if (divergence_opens(watch) && !was_open)
        law_empty(law);
}

bool steering_learn(struct steering *steering, const struct steering_frame *frame,
                    const float *slopes)
{
    /* Large boxes are looked at less often, so that a frame's cost stays the same. */
    for (int i = 0; i < steering->sensors; i++)
        if (steering->answered - steering->looked_at[i] >
            (uint64_t)steering->samples[i].count / SNR_PIXELS / 2)
            look_at_pixels(steering, frame, i);
    bool corrected = steering->corrected;
    steering->corrected = false;
    if (corrected && !advance_law(steering, frame->product))
        return false;
    if (corrected || divergence_opens(&steering->divergence))
        watch_divergence(steering, frame, slopes);
    return true;
}

void steering_rehearse(struct steering *steering)
{
    guard_rehearse(steering->guard, law_demand(&steering->law, steering->law.past));
}
