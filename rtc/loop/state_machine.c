/* The states: what enters each, and what is refused in it. */
#include "rtc/loop/state_machine_parts.h"

#include "base/core/common.h"
#include "base/os/clock.h"

#include <string.h>

static void use_generation(struct steering *steering, const struct generation *generation)
{
    steering->generation = generation;
    law_configure(&steering->law, generation->law, generation->bias, generation->disturbance);
    if (steering->state != STATE_CLOSED && steering->state != STATE_HOLD)
        law_empty(&steering->law); /* as it was; this spares it asking the engine */
    struct watch *watch = steering->watch;
    memcpy(watch->parks[(watch->park_count + 1) % 2], generation->park,
           steering->actuators * sizeof(float));
    counter_add(&watch->park_count, 1);
    atomic_store_explicit(&watch->ramp_ns, generation->settings.ramp_ns, memory_order_relaxed);
}

bool steering_init(struct steering *steering, const struct loop_spec *spec,
                   const struct parameters *parameters, struct watch *watch, struct error *error)
{
    int actuators = spec->engine.actuators;
    const struct generation *generation = &parameters->generations[parameters->number % 2];
    const float *start = spec->start_closed ? parameters->shapes[LOOP_FLAT] : generation->park;
    if (!steering->guard) /* a resumed loop has its own */
        steering->guard =
            guard_create(spec->mirrors, actuators, &spec->limits, start, watch->journals, error);
    if (!steering->guard || !law_init(&steering->law, actuators, parameters->engine, error) ||
        !divergence_init(&steering->divergence, engine_slope_count(&spec->engine), actuators,
                         &spec->limits, error))
        return false;
    steering->actuators = actuators;
    steering->sensors = parameters->sensors;
    steering->samples = parameters->samples;
    steering->watch = watch;
    use_generation(steering, generation);
    steering->state = spec->start_closed ? STATE_CLOSED : STATE_IDLE;
    steering->quiet_since_ns = clock_now_ns();
    return true;
}

void steering_free(struct steering *steering)
{
    guard_destroy(steering->guard);
    law_free(&steering->law);
    divergence_free(&steering->divergence);
}

void steering_take_generation(struct steering *steering, const struct generation *generation)
{
    /* Another dark or threshold gives another level, but does not excuse a loss. */
    if (generation->light_scale != steering->generation->light_scale &&
        !steering_holds_for_light(steering))
        for (int i = 0; i < steering->sensors; i++)
            steering->lights[i] = (struct light_watch){0};
    use_generation(steering, generation);
    steering->settled = false;
    if (!guard_driven(steering->guard))
        guard_restart(steering->guard, generation->park);
}

static void enter(struct steering *steering, enum state state, enum parking parking)
{
    bool keeps_correction = state == STATE_CLOSED || state == STATE_HOLD;
    if (!keeps_correction)
        law_empty(&steering->law);
    divergence_reset(&steering->divergence, keeps_correction);
    law_nudge(&steering->law, NULL);
    steering->corrected = false;
    steering->held = (struct trip){0};
    steering->saturation = (struct saturation_watch){0};
    steering->refused_run = 0;
    steering->settled = false;
    guard_repeat_afresh(steering->guard);
    steering->parking = parking;
    steering->state = state;
}

/* A mirror that was never driven is left alone. */
static void enter_safely(struct steering *steering, enum state if_driven, enum state otherwise)
{
    if (guard_driven(steering->guard))
        enter(steering, if_driven, PARKING_UNDER_WAY);
    else
        enter(steering, otherwise, PARKING_NOT_ASKED);
}

static void count_trip(struct steering *steering)
{
    steering->trip_record = steering->answered;
    counter_add(&steering->trips, 1);
}

void steering_trip(struct steering *steering, struct trip trip)
{
    if (trip.kind == TRIP_ENGINE)
        steering->engine_failed = true;
    if (trip.kind == TRIP_NONE || steering->state == STATE_FAULT)
        return;
    steering->fault = trip;
    culprits_note(&steering->culprits, trip, steering->guard);
    enter_safely(steering, STATE_FAULT, STATE_FAULT);
    count_trip(steering);
}

void steering_hold_for(struct steering *steering, struct trip loss)
{
    enter(steering, STATE_HOLD, PARKING_NOT_ASKED);
    steering->held = loss;
    count_trip(steering);
}

void steering_note_damage(struct steering *steering, int run)
{
    int limit = steering->generation->settings.trips.damaged_frames;
    if (limit > 0 && run >= limit && steering->state == STATE_CLOSED)
        steering_trip(steering, (struct trip){TRIP_DAMAGED, run});
}

void steering_note_outages(struct steering *steering, unsigned outages)
{
    if (outages != steering->outages && steering->state == STATE_CLOSED)
        steering_trip(steering, (struct trip){TRIP_CAMERA_RETURNED, 0});
    steering->outages = outages;
}

const char steering_in_fault[] = "there is a fault";
const char steering_in_darkness[] = "the loop cannot close";

/* An old frame says nothing of the next, which is judged before it is answered. */
static bool is_dark(struct steering *steering, int64_t now_ns)
{
    for (int i = 0; now_ns - steering->lit_ns < STEERING_FRESH_NS && i < steering->sensors; i++)
        if (steering->lights[i].verdict.kind != TRIP_NONE) {
            steering->darkness = steering->lights[i].verdict;
            return true;
        }
    return false;
}

static const char *refusal(struct steering *steering, enum loop_request request, int64_t now_ns)
{
    enum state state = steering->state;
    bool drives = request == LOOP_OPEN || request == LOOP_CLOSE || request == LOOP_HOLD;
    if (steering->stopping && request != LOOP_STOP)
        return "the service is stopping";
    if (steering->engine_failed && (drives || request == LOOP_RESET))
        return "the engine has failed; restart the service";
    if (drives && state == STATE_FAULT)
        return steering_in_fault;
    if (request == LOOP_CLOSE && !steering->generation->has_matrix)
        return "there is no control matrix; run `aortc calibrate all`, or set control.matrix";
    if (request == LOOP_CLOSE && steering->generation->law.design->lack)
        return steering->generation->law.design->lack;
    if (request == LOOP_CLOSE && state != STATE_CLOSED && is_dark(steering, now_ns))
        return steering_in_darkness;
    if (request == LOOP_HOLD && (state == STATE_IDLE || state == STATE_PARKED))
        return "there is no correction to hold; open or close the loop first";
    return NULL;
}

/* Entering a state starts the trips' clocks afresh, so a script that kept asking for the present
 * one would hold them off. */
static bool is_met(enum state state, enum loop_request request)
{
    return (request == LOOP_OPEN && state == STATE_OPEN) ||
           (request == LOOP_CLOSE && state == STATE_CLOSED) ||
           (request == LOOP_HOLD && state == STATE_HOLD);
}

const char *steering_request(struct steering *steering, enum loop_request request, int64_t now_ns)
{
    const char *why_not = refusal(steering, request, now_ns);
    if (why_not || is_met(steering->state, request))
        return why_not;
    bool latched = steering->state == STATE_FAULT && request != LOOP_RESET;
    enum state safe = latched ? STATE_FAULT : STATE_PARKED;
    steering->quiet_since_ns = now_ns;
    steering->stopping = request == LOOP_STOP;
    if (request == LOOP_RESET)
        guard_doubt_failed(steering->guard);
    if (request == LOOP_OPEN)
        enter(steering, STATE_OPEN, PARKING_NOT_ASKED);
    else if (request == LOOP_CLOSE)
        enter(steering, STATE_CLOSED, PARKING_NOT_ASKED);
    else if (request == LOOP_HOLD)
        enter(steering, STATE_HOLD, PARKING_NOT_ASKED);
    else if (request == LOOP_PARK_MIRROR)
        enter(steering, safe, PARKING_UNDER_WAY);
    else
        enter_safely(steering, safe, latched ? STATE_FAULT : STATE_IDLE);
    return NULL;
}
