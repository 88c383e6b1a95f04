#include "rtc/loop/steering.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/counter.h"

#include <string.h>

/* While frames come, they alone carry the commands of `open` and `hold`. After so long without one,
 * the clock takes over. */
#define NO_FRAMES_NS (500 * NS_PER_MS)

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

/* A sensor's light is the mean of a box, or of a pyramid's place: one pixel in each pupil. */
static void count_places(struct steering *steering, const struct engine_spec *engine)
{
    struct sensor_layout only = {SENSOR_CENTROID, engine->box_count};
    for (int i = 0; i < steering->sensors; i++) {
        struct sensor_layout layout = engine->sensor_count ? engine->sensors[i] : only;
        steering->places[i] =
            layout.box_count / (sensor_is_pyramid(layout.method) ? PYRAMID_PUPILS : 1);
    }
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
    if (!steering->guard || !law_init(&steering->law, actuators, parameters->engine, error))
        return false;
    steering->actuators = actuators;
    steering->sensors = parameters->sensors;
    count_places(steering, &spec->engine);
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
}

static bool holds_for_light(const struct steering *steering)
{
    struct trip held = steering->held;
    return held.kind != TRIP_NONE;
}

void steering_take_generation(struct steering *steering, const struct generation *generation)
{
    /* Another dark or threshold gives another level, but does not excuse a loss. */
    if (generation->light_scale != steering->generation->light_scale && !holds_for_light(steering))
        for (int i = 0; i < steering->sensors; i++)
            steering->lights[i].known = false;
    use_generation(steering, generation);
    steering->settled = false;
    if (!guard_driven(steering->guard))
        guard_restart(steering->guard, generation->park);
}

static void enter(struct steering *steering, enum state state, enum parking parking)
{
    if (state != STATE_CLOSED && state != STATE_HOLD)
        law_empty(&steering->law);
    steering->corrected = false;
    steering->held = (struct trip){0};
    steering->saturation = (struct saturation_watch){0};
    steering->refused_run = 0;
    steering->settled = false;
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
    steering->engine_failed |= trip.kind == TRIP_ENGINE;
    if (trip.kind == TRIP_NONE || steering->state == STATE_FAULT)
        return;
    steering->fault = trip;
    culprits_note(&steering->culprits, trip, steering->guard);
    enter_safely(steering, STATE_FAULT, STATE_FAULT);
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
    if (loss.kind != TRIP_NONE) {
        enter(steering, STATE_HOLD, PARKING_NOT_ASKED);
        steering->held = loss;
        count_trip(steering);
    }
}

static const char *refusal(const struct steering *steering, enum loop_request request)
{
    enum state state = steering->state;
    bool drives = request == LOOP_OPEN || request == LOOP_CLOSE || request == LOOP_HOLD;
    if (steering->stopping && request != LOOP_STOP)
        return "the service is stopping";
    if (steering->engine_failed && (drives || request == LOOP_RESET))
        return "the engine has failed; restart the service";
    if (drives && state == STATE_FAULT)
        return "there is a fault; see `aortc ctl status`, then `aortc ctl reset`";
    if (request == LOOP_CLOSE && !steering->generation->has_matrix)
        return "there is no control matrix; run `aortc calibrate all`, or set control.matrix";
    if (request == LOOP_CLOSE && steering->generation->law.design->lack)
        return steering->generation->law.design->lack;
    if (request == LOOP_HOLD && (state == STATE_IDLE || state == STATE_PARKED))
        return "there is no correction to hold; open or close the loop first";
    return NULL;
}

const char *steering_request(struct steering *steering, enum loop_request request, int64_t now_ns)
{
    const char *why_not = refusal(steering, request);
    if (why_not)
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

static struct guard_outcome note_sent(struct steering *steering, struct guard_outcome outcome)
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

static struct guard_outcome send(struct steering *steering, struct demand demand)
{
    return note_sent(steering, guard_send(steering->guard, demand, steering->last_frame));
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

/* Sends the next command of a ramp to `shape`, unless the mirror has it. False if that failed. */
static bool ramp(struct steering *steering, struct demand shape, int64_t now_ns)
{
    if (guard_arrived(steering->guard, shape)) {
        steering->settled = true;
        return true;
    }
    struct guard_outcome outcome =
        note_sent(steering, guard_ramp(steering->guard, shape, steering->last_frame));
    steering->next_ramp_ns = now_ns + steering->generation->settings.ramp_ns;
    if (!outcome.send_errno)
        steering->settled = outcome.refused || guard_arrived(steering->guard, shape);
    return !outcome.send_errno;
}

static int64_t tick_parking(struct steering *steering, int64_t now_ns)
{
    if (!steering->settled && now_ns >= steering->next_ramp_ns) {
        if (!ramp(steering, demand_of_shape(steering->generation->park), now_ns))
            steering->parking = PARKING_BLOCKED;
        else
            steering->parking = steering->settled ? PARKING_DONE : PARKING_UNDER_WAY;
    }
    return steering->settled ? INT64_MAX : steering->next_ramp_ns;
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
    for (int i = 0; holds_for_light(steering) && i < steering->sensors; i++)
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
