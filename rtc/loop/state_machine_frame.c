/* The answer to a frame. */
#include "base/os/clock.h"
#include "rtc/loop/state_machine_parts.h"

#include <math.h>

#define STEADY_FRAMES 8

static bool is_guarding(const struct state_machine *machine)
{
    return machine->state == STATE_CLOSED || machine->state == STATE_HOLD;
}

static void look_at_pixels(struct state_machine *machine, const struct state_machine_frame *frame,
                           int sensor)
{
    const struct generation *generation = machine->generation;
    const struct snr_sample *sample = &machine->samples[sensor];
    if (!frame->pixels)
        return;
    machine->looked_at[sensor] = machine->answered;
    if (generation->settings.trips.light_fraction > 0 && sample->patch_count > 0 &&
        isfinite(frame->lights[sensor]))
        light_watch_look(&machine->lights[sensor], &generation->settings.trips,
                         snr_measure(sample, generation->sensor_bank, frame->pixels, frame->format),
                         frame->lights[sensor], is_guarding(machine));
}

bool state_machine_needs_pixels(const struct state_machine *machine, const float *lights)
{
    bool needs = false;
    for (int i = 0; i < machine->sensors; i++)
        needs |=
            machine->samples[i].patch_count > 0 && light_needs_look(&machine->lights[i], lights[i]);
    return needs && machine->generation->settings.trips.light_fraction > 0;
}

/* Before the frame is answered, so that not one command is made from noise. The pixels wait until
 * after the send, unless there is a reason to fear for them. */
static void watch_light(struct state_machine *machine, const struct state_machine_frame *frame)
{
    bool closed = machine->state == STATE_CLOSED, guarding = is_guarding(machine);
    struct trip loss = {TRIP_NONE, 0};
    machine->lit_ns = frame->now_ns;
    for (int i = 0; i < machine->sensors; i++) {
        if (light_needs_look(&machine->lights[i], frame->lights[i]))
            look_at_pixels(machine, frame, i);
        struct trip own =
            light_watch_frame(&machine->lights[i], &machine->generation->settings.trips,
                              frame->lights[i], guarding, frame->now_ns);
        if (closed && own.kind != TRIP_NONE) {
            machine->lights[i].lost_since_ns = frame->now_ns;
            loss = own;
        }
    }
    if (loss.kind ==
        TRIP_LIGHT_IN_PART) /* it takes some frames to see, so the shape has noise in it */
        state_machine_trip(machine, loss);
    else if (loss.kind != TRIP_NONE)
        state_machine_hold_for(machine, loss, frame->now_ns);
}

static struct guard_outcome send(struct state_machine *machine, struct demand demand)
{
    return state_machine_note_sent(machine,
                                   guard_send(machine->guard, demand, machine->last_frame));
}

static struct guard_outcome correct(struct state_machine *machine,
                                    const struct state_machine_frame *frame)
{
    struct guard_outcome outcome = send(machine, law_demand(&machine->law, frame->product));
    if (outcome.send_errno)
        return outcome;
    machine->refused_run = outcome.refused ? machine->refused_run + 1 : 0;
    if (outcome.refused) {
        state_machine_note_damage(machine, machine->refused_run);
        return outcome;
    }
    machine->corrected = true;
    struct guard_saturation worst = guard_saturation(machine->guard);
    state_machine_trip(machine, saturation_watch_command(
                                    &machine->saturation, &machine->generation->settings.trips,
                                    worst.saturated, worst.actuators, frame->now_ns));
    return outcome;
}

static void move_mounts(struct state_machine *machine)
{
    const struct generation *generation = machine->generation;
    const struct mount_frame frame = {
        machine->last_frame, machine->state == STATE_CLOSED,     &machine->law,
        generation->offload, generation->settings.offload_rates, generation->settings.mounts};
    int failure = mounts_answer(&machine->mounts, machine->guard, &frame);
    if (failure)
        state_machine_trip(machine, (struct trip){TRIP_SEND, failure});
}

struct state_machine_answer state_machine_answer(struct state_machine *machine,
                                                 const struct state_machine_frame *frame)
{
    atomic_store_explicit(&machine->last_frame, frame->number, memory_order_relaxed);
    machine->answered++;
    law_begin_frame(&machine->law, frame->number);
    watch_light(machine, frame);
    enum state state = machine->state;
    machine->sent_probe = machine->law.probe;
    if (!state_machine_drives(machine))
        return (struct state_machine_answer){.state = state, .sent_ns = clock_now_ns()};
    struct guard_outcome outcome = state == STATE_CLOSED && !divergence_opens(&machine->divergence)
                                       ? correct(machine, frame)
                                       : send(machine, law_held_demand(&machine->law));
    machine->quiet_since_ns = outcome.sent_ns;
    if (machine->mounts.count && state_machine_drives(machine))
        move_mounts(machine);
    return (struct state_machine_answer){state, !outcome.send_errno, outcome.clipped,
                                         outcome.sent_ns};
}

static bool advance_law(struct state_machine *machine, const float *product)
{
    const struct generation *generation = machine->generation;
    if (!law_advance(&machine->law, product, machine->guard))
        return false;
    if (generation->offload)
        offload_step(generation->offload, generation->settings.offload_rates, &machine->law,
                     guard_command(machine->guard));
    return true;
}

static void watch_divergence(struct state_machine *machine, const struct state_machine_frame *frame,
                             const float *slopes)
{
    struct divergence_watch *watch = &machine->divergence;
    struct law *law = &machine->law;
    bool was_open = divergence_opens(watch);
    /* A mirror that follows a disturbance or a probe may never catch up. */
    bool arrived = was_open && (law->played || law->probe.size != 0 ||
                                guard_arrived(machine->guard, law_held_demand(law)));
    struct divergence_frame seen = {.slopes = slopes,
                                    .product = frame->product,
                                    .correction = law->core.correction,
                                    .disturbance = law->played,
                                    .folded_gain = law->core.design->folded_gain,
                                    .settling_frames = law->core.design->settling_frames,
                                    .arrived = arrived,
                                    .now_ns = frame->now_ns};
    state_machine_trip(machine,
                       divergence_watch_frame(watch, &machine->generation->settings.trips, &seen));
    law_nudge(law, divergence_nudge(watch));
    if (divergence_opens(watch) && !was_open)
        law_empty(law);
}

static void recover(struct state_machine *machine, const struct state_machine_frame *frame)
{
    /* In hold, unlike in closed loop, the matrix may be taken away. */
    bool lit = !machine->generation->law.design->lack && machine->generation->has_matrix;
    for (int i = 0; i < machine->sensors; i++)
        lit &= isfinite(frame->lights[i]) && machine->lights[i].verdict.kind == TRIP_NONE;
    struct recovery_step step =
        recovery_wait(&machine->recovery, &machine->generation->settings.trips, lit, frame->now_ns);
    if (step.kept < 1)
        law_fade(&machine->law, step.kept);
    if (step.kept == 0)
        divergence_reset(&machine->divergence, false);
    if (step.closes)
        state_machine_close(machine, false);
}

/* A look costs the frame rate some microseconds, and more with large boxes. */
static uint64_t frames_between_looks(const struct state_machine *machine,
                                     const struct state_machine_frame *frame, int sensor)
{
    uint64_t frames = 1 + machine->samples[sensor].count / SNR_PIXELS / 2;
    return light_is_steady(&machine->lights[sensor], frame->lights[sensor]) ? STEADY_FRAMES * frames
                                                                            : frames;
}

/* It plays on while a check opens the loop, so that the two are compared fairly. */
static void draw_probe(struct state_machine *machine)
{
    struct loop_probe wanted = atomic_load_explicit(&machine->wanted_probe, memory_order_relaxed);
    struct probe_mark next = {wanted.size, (uint32_t)machine->answered, wanted.first, wanted.count};
    bool plays = machine->state == STATE_CLOSED && wanted.size != 0;
    law_probe(&machine->law, plays ? next : (struct probe_mark){0});
}

bool state_machine_learn(struct state_machine *machine, const struct state_machine_frame *frame,
                         const float *slopes)
{
    for (int i = 0; i < machine->sensors; i++)
        if (machine->answered - machine->looked_at[i] >= frames_between_looks(machine, frame, i))
            look_at_pixels(machine, frame, i);
    bool corrected = machine->corrected;
    machine->corrected = false;
    if (corrected && !advance_law(machine, frame->product))
        return false;
    if (corrected || divergence_opens(&machine->divergence))
        watch_divergence(machine, frame, slopes);
    if (corrected)
        law_set_stage(&machine->law, recovery_take_closed_frame(&machine->recovery));
    if (recovery_waits(&machine->recovery))
        recover(machine, frame);
    draw_probe(machine);
    return true;
}

void state_machine_rehearse(struct state_machine *machine)
{
    guard_rehearse(machine->guard, law_demand(&machine->law, machine->law.past));
}
