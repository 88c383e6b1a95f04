#include "rtc/loop/output.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/denormals.h"

#include <math.h>

/* New parameters are taken up just after a frame, where they cost nothing. When frames are further
 * apart than this, the job in hand starts again with them instead. */
#define BETWEEN_FRAMES_NS (5 * NS_PER_MS)

static struct engine_job wanted_job(const struct output *output)
{
    const struct generation *generation = output->steering.generation;
    return (struct engine_job){output->slot, generation->sensor_bank, generation->matrix_bank,
                               .relaxed = !steering_drives(&output->steering)};
}

static void fail_engine(struct output *output)
{
    output->slot = POOL_NO_SLOT;
    steering_trip(&output->steering, (struct trip){TRIP_ENGINE, 0});
}

static void prepare_law(struct output *output)
{
    if (!output->steering.engine_failed && !law_prepare(&output->steering.law))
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
                   law_needs_engine(&output->steering.law);
    if (differs && output->slot != POOL_NO_SLOT && finish_job(output))
        start_job(output);
    else
        prepare_law(output);
}

static void take_generation(struct output *output, struct generation *next)
{
    steering_take_generation(&output->steering, next);
    renew_job(output); /* before the answer, after which the old banks are another's */
    next->first_record = ring_count(output->records);
    next->first_frame = output->steering.last_frame + 1;
    mailbox_answer(output->generations);
}

static void take_request(struct output *output, struct output_request *letter, int64_t now_ns)
{
    enum state before = output->steering.state;
    letter->refusal = steering_request(&output->steering, letter->request, now_ns);
    if (output->steering.state != before)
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
    struct generation *next = mailbox_peek(output->generations);
    if (next && output->slot != POOL_NO_SLOT && now_ns < output->last_frame_ns + BETWEEN_FRAMES_NS)
        due_ns = output->last_frame_ns + BETWEEN_FRAMES_NS;
    else if (next)
        take_generation(output, next);
    steering_note_damage(&output->steering, *output->damaged_run);
    int64_t tick_ns = steering_tick(&output->steering, now_ns);
    renew_job(output);
    return LESSER(due_ns, tick_ns);
}

/* Returns the faintest, or one that is not a number. A sensor without boxes has no say. */
static float measure_lights(const struct output *output, float lights[MAX_SENSORS])
{
    const struct steering *steering = &output->steering;
    float faintest = 0;
    for (int i = 0, counted = 0; i < steering->sensors; i++) {
        int places = steering->samples[i].place_count;
        lights[i] = engine_flux(output->engine, i) / (float)GREATER(places, 1);
        if (places > 0 && (!counted++ || lights[i] < faintest || isnan(lights[i])))
            faintest = lights[i];
    }
    return faintest;
}

static void answer_frame(struct output *output)
{
    const struct pool_frame *frame = &output->pool->slots[output->slot].frame;
    struct steering *steering = &output->steering;
    int64_t product_ns = clock_now_ns();
    float lights[MAX_SENSORS], light = measure_lights(output, lights);
    steering_note_damage(steering, frame->damaged_before);
    steering_note_outages(steering, frame->outages);
    const struct steering_frame seen = {frame->number, engine_pixels(output->engine, output->slot),
                                        frame->format, engine_product(output->engine),
                                        lights,        product_ns};
    struct steering_answer answer = steering_answer(steering, &seen);

    /* The mirror has its command: from here on nothing adds to the latency. */
    output->last_frame_ns = answer.sent_ns;
    if (!finish_job(output))
        return;
    latency_add(&output->latency, answer.sent_ns - frame->pixel_ns);
    output->light = light;
    /* The pixels first, so that whoever sees a record finds them. */
    uint32_t saturated = output_write_pixels(output, frame);
    output_write_record(output,
                        &(struct telemetry_record){
                            .frame = frame->number,
                            .generation = steering->generation->number,
                            .time_s = clock_unix_s(frame->pixel_ns),
                            .pixel_ns = frame->pixel_ns,
                            .latency_us = (float)(answer.sent_ns - frame->pixel_ns) / NS_PER_US,
                            .ingest_us = (float)(frame->ingested_ns - frame->pixel_ns) / NS_PER_US,
                            .product_us = (float)(product_ns - frame->pixel_ns) / NS_PER_US,
                            .state = answer.state,
                            .sent = answer.sent,
                            .clipped = answer.clipped,
                            .light = light,
                            .saturated = saturated});
    output->slot = POOL_NO_SLOT;
    if (!steering_learn(steering, &seen, engine_slopes(output->engine)))
        fail_engine(output);
}

static void wait_for_engine(struct output *output, int64_t now_ns)
{
    if (!output->busy_since_ns) {
        output->busy_since_ns = now_ns;
        steering_rehearse(&output->steering);
    } else if (now_ns - output->busy_since_ns > output->engine_timeout_ns) {
        fail_engine(output);
    }
}

/* Moves the frame in hand on. Returns false when only the camera can move it further. */
static bool work(struct output *output, int64_t now_ns)
{
    if (output->steering.engine_failed)
        return false;
    if (output->slot == POOL_NO_SLOT) {
        output->slot = pool_claim(output->pool);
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
        return false;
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
        counter_add(&output->steering.watch->output.count, 1);
        int64_t now_ns = clock_now_ns();
        int64_t due_ns = keep_house(output, now_ns);
        if (!work(output, now_ns) && !spins)
            event_wait(output->news, seen, due_ns);
    }
}
