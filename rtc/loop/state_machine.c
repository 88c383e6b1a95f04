/* The states: what enters each, and what is refused in it. */
#include "rtc/loop/state_machine_parts.h"

#include "base/core/common.h"
#include "base/os/clock.h"

#include <string.h>

static void use_generation(struct state_machine *machine, const struct generation *generation)
{
    machine->generation = generation;
    law_configure(&machine->law, generation->law, generation->bias, generation->disturbance);
    if (machine->state != STATE_CLOSED && machine->state != STATE_HOLD)
        law_empty(&machine->law); /* as it was; this spares it asking the engine */
    struct watch *watch = machine->watch;
    memcpy(watch->parks[(watch->park_count + 1) % 2], generation->park,
           machine->actuators * sizeof(float));
    counter_add(&watch->park_count, 1);
    atomic_store_explicit(&watch->ramp_ns, generation->settings.ramp_ns, memory_order_relaxed);
}

bool state_machine_init(struct state_machine *machine, const struct loop_spec *spec,
                        const struct generations *generations, struct watch *watch,
                        struct error *error)
{
    int actuators = spec->engine.actuators;
    const struct generation *generation = &generations->pair[generations->number % 2];
    const float *start = spec->start_closed ? generations->shapes[LOOP_FLAT] : generation->park;
    if (!machine->guard) /* a resumed loop has its own */
        machine->guard =
            guard_create(spec->mirrors, actuators, &spec->limits, start, watch->journals, error);
    if (!machine->guard || !law_init(&machine->law, actuators, generations->engine, error) ||
        !divergence_init(&machine->divergence, engine_slope_count(&spec->engine), actuators,
                         &spec->limits, error))
        return false;
    machine->actuators = actuators;
    machine->sensors = generations->sensors;
    machine->samples = generations->samples;
    machine->watch = watch;
    use_generation(machine, generation);
    mounts_init(&machine->mounts, &spec->limits, machine->guard, &machine->law,
                spec->mount_records);
    machine->state = spec->start_closed ? STATE_CLOSED : STATE_IDLE;
    machine->quiet_since_ns = clock_now_ns();
    return true;
}

void state_machine_free(struct state_machine *machine)
{
    guard_destroy(machine->guard);
    law_free(&machine->law);
    divergence_free(&machine->divergence);
}

void state_machine_take_generation(struct state_machine *machine,
                                   const struct generation *generation)
{
    /* Another dark or threshold gives another level, but does not excuse a loss. */
    if (generation->light_scale != machine->generation->light_scale &&
        !state_machine_holds_for_light(machine))
        for (int i = 0; i < machine->sensors; i++)
            machine->lights[i] = (struct light_watch){0};
    use_generation(machine, generation);
    if (!generation->settings.trips.recovers)
        recovery_end(&machine->recovery);
    machine->settled = false;
    if (!guard_driven(machine->guard))
        guard_restart(machine->guard, generation->park);
}

static void enter(struct state_machine *machine, enum state state, enum parking parking)
{
    bool keeps_correction = state == STATE_CLOSED || state == STATE_HOLD;
    if (!keeps_correction)
        law_empty(&machine->law);
    divergence_reset(&machine->divergence, keeps_correction);
    law_nudge(&machine->law, NULL);
    recovery_end(&machine->recovery);
    law_probe(&machine->law, (struct probe_mark){0});
    machine->corrected = false;
    machine->held = (struct trip){0};
    machine->saturation = (struct saturation_watch){0};
    machine->refused_run = 0;
    machine->settled = false;
    guard_repeat_afresh(machine->guard);
    machine->parking = parking;
    machine->state = state;
}

/* A mirror that was never driven is left alone. */
static void enter_safely(struct state_machine *machine, enum state if_driven, enum state otherwise)
{
    if (guard_driven(machine->guard))
        enter(machine, if_driven, PARKING_UNDER_WAY);
    else
        enter(machine, otherwise, PARKING_NOT_ASKED);
}

static void count_trip(struct state_machine *machine)
{
    machine->trip_record = machine->answered;
    counter_add(&machine->trips, 1);
}

void state_machine_trip(struct state_machine *machine, struct trip trip)
{
    if (trip.kind == TRIP_ENGINE)
        machine->engine_failed = true;
    if (trip.kind == TRIP_NONE || machine->state == STATE_FAULT)
        return;
    machine->fault = trip;
    fault_source_note(&machine->source, trip, machine->guard);
    enter_safely(machine, STATE_FAULT, STATE_FAULT);
    count_trip(machine);
}

void state_machine_hold_for(struct state_machine *machine, struct trip loss, int64_t now_ns)
{
    const struct trip_settings *settings = &machine->generation->settings.trips;
    enter(machine, STATE_HOLD, PARKING_NOT_ASKED);
    if (settings->recovers && !recovery_begin(&machine->recovery, settings, now_ns)) {
        state_machine_trip(machine, (struct trip){TRIP_LIGHT_UNSTEADY, machine->recovery.attempts});
        return;
    }
    machine->held = loss;
    count_trip(machine);
}

void state_machine_close(struct state_machine *machine, bool by_user)
{
    if (recovery_waits(&machine->recovery))
        divergence_resume(&machine->divergence);
    enter(machine, STATE_CLOSED, PARKING_NOT_ASKED);
    law_set_stage(&machine->law, recovery_close(&machine->recovery,
                                                &machine->generation->settings.trips, by_user));
}

void state_machine_note_damage(struct state_machine *machine, int run)
{
    int limit = machine->generation->settings.trips.damaged_frames;
    if (limit > 0 && run >= limit && state_machine_needs_camera(machine))
        state_machine_trip(machine, (struct trip){TRIP_DAMAGED, run});
}

void state_machine_note_outages(struct state_machine *machine, unsigned outages)
{
    if (outages != machine->outages && state_machine_needs_camera(machine))
        state_machine_trip(machine, (struct trip){TRIP_CAMERA_RETURNED, 0});
    machine->outages = outages;
}

const char state_machine_in_fault[] = "there is a fault";
const char state_machine_in_darkness[] = "the loop cannot close";

/* An old frame says nothing of the next, which is judged before it is answered. */
static bool is_dark(struct state_machine *machine, int64_t now_ns)
{
    for (int i = 0; now_ns - machine->lit_ns < STATE_MACHINE_FRESH_NS && i < machine->sensors; i++)
        if (machine->lights[i].verdict.kind != TRIP_NONE) {
            machine->darkness = machine->lights[i].verdict;
            return true;
        }
    return false;
}

static const char *refusal(struct state_machine *machine, enum loop_request request, int64_t now_ns)
{
    enum state state = machine->state;
    bool drives = request == LOOP_OPEN || request == LOOP_CLOSE || request == LOOP_HOLD;
    if (machine->stopping && request != LOOP_STOP)
        return "the service is stopping";
    if (machine->engine_failed && (drives || request == LOOP_RESET))
        return "the engine has failed; restart the service";
    if (drives && state == STATE_FAULT)
        return state_machine_in_fault;
    if (request == LOOP_CLOSE && !machine->generation->has_matrix)
        return "there is no control matrix; run `aortc calibrate all`, or set control.matrix";
    if (request == LOOP_CLOSE && machine->generation->law.design->lack)
        return machine->generation->law.design->lack;
    if (request == LOOP_CLOSE && state != STATE_CLOSED && is_dark(machine, now_ns))
        return state_machine_in_darkness;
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

const char *state_machine_request(struct state_machine *machine, enum loop_request request,
                                  int64_t now_ns)
{
    const char *why_not = refusal(machine, request, now_ns);
    if (request == LOOP_HOLD) /* the hold is now the user's, to end too */
        recovery_end(&machine->recovery);
    if (why_not || is_met(machine->state, request))
        return why_not;
    bool latched = machine->state == STATE_FAULT && request != LOOP_RESET;
    enum state safe = latched ? STATE_FAULT : STATE_PARKED;
    machine->quiet_since_ns = now_ns;
    machine->stopping = request == LOOP_STOP;
    if (request == LOOP_RESET)
        guard_doubt_failed(machine->guard);
    if (request == LOOP_OPEN)
        enter(machine, STATE_OPEN, PARKING_NOT_ASKED);
    else if (request == LOOP_CLOSE)
        state_machine_close(machine, true);
    else if (request == LOOP_HOLD)
        enter(machine, STATE_HOLD, PARKING_NOT_ASKED);
    else if (request == LOOP_PARK_MIRROR)
        enter(machine, safe, PARKING_UNDER_WAY);
    else
        enter_safely(machine, safe, latched ? STATE_FAULT : STATE_IDLE);
    return NULL;
}
