/* What ordinary threads ask of a running loop. */
#include "base/os/clock.h"
#include "rtc/loop/loop_parts.h"

#include <math.h>

#define BLOCKED_PATIENCE_NS (2 * NS_PER_S) /* longer than the slowest ramp's step */

const struct ring *loop_records(const struct loop *loop)
{
    return loop->output.records;
}

const struct ring *loop_pixels(const struct loop *loop)
{
    return loop->output.pixels;
}

const struct engine_info *loop_engine(const struct loop *loop)
{
    return engine_info(loop->engine);
}

/* A driver may fail for a moment. Giving up at once would leave the mirror half way. */
static bool await_parking(struct loop *loop, enum loop_request request, struct error *error)
{
    const struct state_machine *machine = &loop->output.machine;
    enum parking parking;
    uint64_t commands = machine->commands;
    int64_t progress_ns = clock_now_ns();
    while ((parking = machine->parking) == PARKING_UNDER_WAY ||
           (parking == PARKING_BLOCKED && clock_now_ns() - progress_ns < BLOCKED_PATIENCE_NS)) {
        clock_sleep_until(clock_now_ns() + 200 * NS_PER_US);
        if (machine->commands != commands) {
            commands = machine->commands;
            progress_ns = clock_now_ns();
        }
    }
    if (parking == PARKING_BLOCKED)
        return error_runtime(error, "the mirror is not parked: its driver cannot send");
    if (parking == PARKING_NOT_ASKED && request == LOOP_PARK_MIRROR)
        return error_runtime(error, "another request came before the mirror was parked");
    return true;
}

static void describe_fault(struct loop *loop, char *text, size_t size)
{
    trip_describe(loop->output.machine.fault, loop->engine, text, size);
    fault_source_name(&loop->output.machine.source, text, size);
}

static bool refuse(struct loop *loop, const char *refusal, struct error *error)
{
    char cause[LOOP_CAUSE_BYTES];
    if (refusal == state_machine_in_darkness) {
        trip_describe(loop->output.machine.darkness, loop->engine, cause, sizeof cause);
        return error_runtime(error, "%s: %s", refusal, cause);
    }
    if (refusal != state_machine_in_fault)
        return error_runtime(error, "%s", refusal);
    describe_fault(loop, cause, sizeof cause);
    return error_runtime(error, "%s: %s; mend that, then `aortc ctl reset`", refusal, cause);
}

/* A shutter that has just opened does not show in the last frame, so a close in the dark waits a
 * little. It gives way to any request that comes meanwhile, which may be a park. */
static const char *ask(struct loop *loop, enum loop_request request)
{
    struct output_request letter = {.request = request};
    int64_t until_ns = clock_now_ns() + STATE_MACHINE_FRESH_NS;
    pthread_mutex_lock(&loop->requesting);
    for (uint64_t own = ++loop->requests; own == loop->requests;) {
        bool last = clock_now_ns() > until_ns;
        mailbox_send(&loop->output.requests, &letter);
        if (letter.refusal != state_machine_in_darkness || last)
            break;
        pthread_mutex_unlock(&loop->requesting);
        clock_sleep_until(clock_now_ns() + 2 * NS_PER_MS);
        pthread_mutex_lock(&loop->requesting);
    }
    pthread_mutex_unlock(&loop->requesting);
    return letter.refusal;
}

bool loop_request(struct loop *loop, enum loop_request request, struct error *error)
{
    const char *refusal = ask(loop, request);
    if (refusal)
        return refuse(loop, refusal, error);
    bool parks = request == LOOP_PARK_MIRROR || request == LOOP_RESET || request == LOOP_STOP;
    return !parks || await_parking(loop, request, error);
}

bool loop_update(struct loop *loop, const struct loop_update *update, struct loop_change *change,
                 struct error *error)
{
    struct loop_change unwanted;
    return generations_update(&loop->generations, update, change ? change : &unwanted, error);
}

void loop_set_probe(struct loop *loop, struct loop_probe probe)
{
    atomic_store_explicit(&loop->output.machine.wanted_probe, probe, memory_order_relaxed);
}

void loop_status_untimed(struct loop *loop, struct loop_status *status)
{
    struct output *output = &loop->output;
    uint64_t trips = output->machine.trips; /* first: a trip is counted once all else is set */
    *status = (struct loop_status){.state = output->machine.state,
                                   .trips = trips,
                                   .trip_record = output->machine.trip_record,
                                   .in_doubt = output->machine.divergence.in_doubt,
                                   .slope_ratio = sqrtf(output->machine.divergence.growth),
                                   .divergence_checks = output->machine.divergence.checks,
                                   .light = output->light,
                                   .pixels_saturated = output->pixels_saturated,
                                   .generation = loop->generations.number,
                                   .last_frame = output->machine.last_frame,
                                   .frames = loop->retained.frames + ring_count(output->records),
                                   .frames_lost = loop->ingest.lost,
                                   .frames_skipped = loop->ingest.skipped,
                                   .commands = output->machine.commands,
                                   .commands_clipped = output->machine.clipped,
                                   .commands_refused = output->machine.refused,
                                   .ingest = loop->ingest.thread.report,
                                   .output = output->thread.report};
    status->reader_count = loop->joined ? joined_report(loop->joined, status->readers) : 0;
    status->recovery = recovery_describe(output->machine.recovery.phase);
    status->recoveries = output->machine.recovery.closings;
    status->cause =
        trip_code(status->state == STATE_FAULT ? output->machine.fault : output->machine.held);
    if (status->state == STATE_FAULT)
        describe_fault(loop, status->fault, sizeof status->fault);
    if (status->state == STATE_HOLD)
        trip_describe(output->machine.held, loop->engine, status->held, sizeof status->held);
}

void loop_status(struct loop *loop, struct loop_status *status)
{
    struct output *output = &loop->output;
    loop_status_untimed(loop, status);
    status->latency_us.p50 = latency_percentile_us(&output->latency, 0.5);
    status->latency_us.p99 = latency_percentile_us(&output->latency, 0.99);
    status->latency_us.p999 = latency_percentile_us(&output->latency, 0.999);
    status->latency_us.max = latency_percentile_us(&output->latency, 1);
}

uint64_t loop_trips(const struct loop *loop)
{
    return loop->output.machine.trips;
}
