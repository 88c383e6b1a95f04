#include "rtc/loop/output.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/denormals.h"
#include "camera/loan.h"

#include <math.h>

/* New parameters are taken up just after a frame, where they cost nothing. When frames are further
 * apart than this, the job in hand starts again with them instead. */
#define BETWEEN_FRAMES_NS (5 * NS_PER_MS)

/* The pixels are copied while the engine works, until it is this near to its usual end. An engine
 * that takes less than the second is busy fetching them, and would be slowed. */
#define REHEARSAL_NS (8 * NS_PER_US)
#define LONG_WORK_NS (25 * NS_PER_US)

/* A core that has only spun for long has lost the law's arrays, and its wide vectors are asleep. */
#define BETWEEN_REHEARSALS_NS (50 * NS_PER_US)

static struct engine_job wanted_job(const struct output *output)
{
    const struct generation *generation = output->machine.generation;
    return (struct engine_job){output->slot, generation->sensor_bank, generation->matrix_bank,
                               .relaxed = !state_machine_drives(&output->machine)};
}

static void fail_engine(struct output *output)
{
    output->slot = POOL_NO_SLOT;
    output->answered = false;
    state_machine_trip(&output->machine, (struct trip){TRIP_ENGINE, 0});
}

static void prepare_law(struct output *output)
{
    if (!output->machine.engine_failed && !law_prepare(&output->machine.law))
        fail_engine(output);
}

static void start_job(struct output *output)
{
    prepare_law(output);
    output->busy_since_ns = 0;
    output->job = wanted_job(output);
    if (output->slot != POOL_NO_SLOT)
        engine_start(output->engine, output->job);
}

static bool finish_job(struct output *output)
{
    bool finished = engine_finish(output->engine);
    if (!finished)
        fail_engine(output);
    return finished;
}

/* Starts the frame in hand again if the parameters or the state call for another job, or if the
 * law needs the engine first. */
static void renew_job(struct output *output)
{
    struct engine_job wanted = wanted_job(output), *job = &output->job;
    bool differs = wanted.sensor_bank != job->sensor_bank ||
                   wanted.matrix_bank != job->matrix_bank || wanted.relaxed != job->relaxed ||
                   law_needs_engine(&output->machine.law);
    if (differs && output->slot != POOL_NO_SLOT && finish_job(output))
        start_job(output);
    else
        prepare_law(output);
}

static void take_generation(struct output *output, struct generation *next)
{
    state_machine_take_generation(&output->machine, next);
    renew_job(output); /* before the answer, after which the old banks are another's */
    next->first_record = ring_count(output->records);
    next->first_frame = output->machine.last_frame + 1;
    mailbox_answer(output->next_generation);
}

static void take_request(struct output *output, struct output_request *letter, int64_t now_ns)
{
    enum state before = output->machine.state;
    letter->refusal = state_machine_request(&output->machine, letter->request, now_ns);
    if (output->machine.state != before)
        latency_clear(&output->latency);
    mailbox_answer(&output->requests);
}

/* Everything but frames. Returns when it is next due. */
static int64_t keep_house(struct output *output, int64_t now_ns)
{
    struct output_request *letter = mailbox_peek(&output->requests);
    if (letter)
        take_request(output, letter, now_ns);
    int64_t due_ns = now_ns + output->longest_sleep_ns;
    struct generation *next = mailbox_peek(output->next_generation);
    if (next && output->slot != POOL_NO_SLOT && now_ns < output->last_frame_ns + BETWEEN_FRAMES_NS)
        due_ns = output->last_frame_ns + BETWEEN_FRAMES_NS;
    else if (next)
        take_generation(output, next);
    state_machine_note_damage(&output->machine, *output->damaged_run);
    int64_t tick_ns = state_machine_tick(&output->machine, now_ns);
    renew_job(output);
    return LESSER(due_ns, tick_ns);
}

/* Returns the faintest, or one that is not a number. A sensor without boxes has no say. */
static float measure_lights(const struct output *output, float lights[MAX_SENSORS])
{
    const struct state_machine *machine = &output->machine;
    float faintest = 0;
    for (int i = 0, counted = 0; i < machine->sensors; i++) {
        int places = machine->samples[i].place_count;
        lights[i] = engine_flux(output->engine, i) / (float)GREATER(places, 1);
        if (places > 0 && (!counted++ || lights[i] < faintest || isnan(lights[i])))
            faintest = lights[i];
    }
    return faintest;
}

/* For the slot's own copy of a frame that is whole. False if that is torn. */
static bool await_pixels(struct output *output)
{
    for (;;) {
        uint32_t seen = output->thread.report.spins ? 0 : event_read(output->news);
        int rows = pool_rows(output->pool, output->slot);
        if (rows == POOL_TORN || rows == (int)output->geometry.height)
            return rows != POOL_TORN;
        if (!output_copy_band(output) && !output->thread.report.spins)
            event_wait(output->news, seen, INT64_MAX);
    }
}

/* If a camera has overwritten the frame that the engine borrowed, the job starts again on the
 * slot's copy, or the frame is dropped with that. */
static bool confirm_frame(struct output *output, const float *lights)
{
    const struct pool_slot *slot = &output->pool->slots[output->slot];
    if (!output->borrows || !slot->borrowed)
        return true;
    if (loans_intact(slot->loans, slot->loan_count) &&
        (!state_machine_needs_pixels(&output->machine, lights) || await_pixels(output)))
        return true;
    if (finish_job(output) && await_pixels(output)) {
        engine_return(output->engine, output->slot);
        output->borrows = false;
        start_job(output);
    } else {
        output->slot = POOL_NO_SLOT;
    }
    return false;
}

static void answer_frame(struct output *output)
{
    const struct pool_frame *frame = &output->pool->slots[output->slot].frame;
    struct state_machine *machine = &output->machine;
    int64_t product_ns = clock_now_ns();
    float lights[MAX_SENSORS], light = measure_lights(output, lights);
    if (!confirm_frame(output, lights))
        return;
    state_machine_note_damage(machine, frame->damaged_before);
    state_machine_note_outages(machine, frame->outages);
    struct state_machine_frame seen = {frame->number, engine_pixels(output->engine, output->slot),
                                       frame->format, engine_product(output->engine),
                                       lights,        product_ns};
    struct state_machine_answer answer = state_machine_answer(machine, &seen);

    /* The mirror has its command: from here on nothing adds to the latency. */
    output->last_frame_ns = answer.sent_ns;
    if (output->busy_since_ns)
        output->usual_busy_ns =
            LESSER(product_ns - output->busy_since_ns, output->usual_busy_ns + NS_PER_US);
    output->answered = true;
    if (!finish_job(output))
        return;
    latency_add(&output->latency, answer.sent_ns - frame->pixel_ns);
    output->light = light;
    output_write_record(output,
                        &(struct telemetry_record){
                            .frame = frame->number,
                            .generation = machine->generation->number,
                            .time_s = clock_unix_s(frame->pixel_ns),
                            .pixel_ns = frame->pixel_ns,
                            .latency_us = (float)(answer.sent_ns - frame->pixel_ns) / NS_PER_US,
                            .ingest_us = (float)(frame->ingested_ns - frame->pixel_ns) / NS_PER_US,
                            .product_us = (float)(product_ns - frame->pixel_ns) / NS_PER_US,
                            .state = answer.state,
                            .sent = answer.sent,
                            .clipped = answer.clipped,
                            .light = light});
    if (!await_pixels(output))
        seen.pixels = NULL;
    /* The law first, so that the pixels are copied while the GPU works for it. */
    bool going = state_machine_learn(machine, &seen, engine_slopes(output->engine)) &&
                 (mailbox_peek(output->next_generation) || law_prepare(&machine->law));
    output_publish(output, seen.pixels ? frame : NULL);
    output->answered = false;
    output->slot = POOL_NO_SLOT;
    if (!going)
        fail_engine(output);
}

void output_meanwhile(void *argument)
{
    struct output *output = argument;
    counter_add(&output->machine.watch->output.count, 1);
    if (output->answered)
        output_copy_band(output);
}

static void wait_for_engine(struct output *output, int64_t now_ns)
{
    if (!output->busy_since_ns) {
        output->busy_since_ns = now_ns;
        output->rehearsed = false;
    }
    int64_t busy_ns = now_ns - output->busy_since_ns;
    bool has_time = output->usual_busy_ns > GREATER(busy_ns + REHEARSAL_NS, LONG_WORK_NS);
    if (busy_ns > output->engine_timeout_ns) {
        fail_engine(output);
    } else if (!output->rehearsed && !(has_time && output_copy_band(output))) {
        state_machine_rehearse(&output->machine);
        output->rehearsed = true;
    }
}

/* False if there is nothing to do meanwhile. */
static bool wait_for_rows(struct output *output, int64_t now_ns)
{
    if (output_copy_band(output))
        return true;
    if (output->thread.report.spins && now_ns > output->rehearsed_ns + BETWEEN_REHEARSALS_NS) {
        state_machine_rehearse(&output->machine);
        output->rehearsed_ns = now_ns;
    }
    return false;
}

/* Moves the frame in hand on. Returns false when only the camera can move it further. */
static bool work(struct output *output, int64_t now_ns)
{
    if (output->machine.engine_failed)
        return false;
    if (output->slot == POOL_NO_SLOT) {
        output->slot = pool_claim(output->pool);
        output->copy = (struct pixel_copy){0};
        output->borrows = true;
        start_job(output);
        return output->slot != POOL_NO_SLOT;
    }
    enum engine_progress progress = engine_poll(output->engine);
    enum pool_fate fate = pool_fate(output->pool, output->slot);
    if (progress == ENGINE_DONE && fate == POOL_WHOLE) {
        answer_frame(output);
    } else if (progress == ENGINE_FAILED) {
        fail_engine(output);
    } else if (fate == POOL_BROKEN) {
        finish_job(output);
        output->slot = POOL_NO_SLOT;
    } else if (progress == ENGINE_BUSY) {
        wait_for_engine(output, now_ns);
    } else {
        output->busy_since_ns = 0;
        return progress == ENGINE_NEEDS_ROWS && wait_for_rows(output, now_ns);
    }
    return true;
}

void output_run(void *argument)
{
    struct output *output = argument;
    bool spins = output->thread.report.spins;
    denormals_flush(); /* a correction that leaks away passes through them */
    for (;;) {
        uint32_t seen = spins ? 0 : event_read(output->news);
        if (atomic_load(&output->quit))
            return;
        counter_add(&output->machine.watch->output.count, 1);
        int64_t now_ns = clock_now_ns();
        int64_t due_ns = keep_house(output, now_ns);
        bool idle = !work(output, now_ns);
        if (idle && !spins)
            event_wait(output->news, seen, due_ns);
        else if (idle && output->thread.report.wish.yields)
            sched_yield();
    }
}
