#include "rtc/loop/output.h"

#include "base/clock.h"
#include "base/counter.h"
#include "base/denormals.h"
#include "base/memory.h"

#include <string.h>

/* New parameters are taken up just after a frame, where they cost nothing. When frames are further
 * apart than this, the job in hand starts again with them instead. */
#define BETWEEN_FRAMES_NS (5 * NS_PER_MS)

#define LONGEST_SLEEP_NS (20 * NS_PER_MS)

static void start_job(struct output *output)
{
    const struct generation *generation = output->steering.generation;
    output->busy_since_ns = 0;
    if (output->slot != POOL_NO_SLOT)
        engine_start(output->engine, (struct engine_job){output->slot, generation->sensor_bank,
                                                         generation->matrix_bank, false});
}

static void fail_engine(struct output *output)
{
    output->slot = POOL_NO_SLOT;
    steering_trip(&output->steering, FAULT_ENGINE, 0);
}

static bool finish_job(struct output *output)
{
    bool finished = engine_finish(output->engine);
    if (!finished)
        fail_engine(output);
    return finished;
}

static void take_generation(struct output *output, struct generation *next)
{
    const struct generation *old = output->steering.generation;
    bool new_banks = next->sensor_bank != old->sensor_bank || next->matrix_bank != old->matrix_bank;
    bool again = new_banks && output->slot != POOL_NO_SLOT && finish_job(output);
    steering_take_generation(&output->steering, next);
    if (again)
        start_job(output);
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
    int64_t due_ns = now_ns + LONGEST_SLEEP_NS;
    struct generation *next = mailbox_peek(output->generations);
    if (next && output->slot != POOL_NO_SLOT && now_ns < output->last_frame_ns + BETWEEN_FRAMES_NS)
        due_ns = output->last_frame_ns + BETWEEN_FRAMES_NS;
    else if (next)
        take_generation(output, next);
    int64_t tick_ns = steering_tick(&output->steering, now_ns);
    return LESSER(due_ns, tick_ns);
}

static void write_pixels(struct output *output, const struct pool_frame *frame)
{
    struct telemetry_pixels *entry = ring_begin(output->pixels);
    *entry = (struct telemetry_pixels){.frame = frame->number, .format = frame->format};
    size_t count = (size_t)output->geometry.width * output->geometry.height;
    memory_copy_past_cache(entry->pixels, engine_pixels(output->engine, output->slot),
                           count * pixel_bytes(frame->format));
    ring_commit(output->pixels);
}

static void write_record(struct output *output, const struct telemetry_record *heading)
{
    struct telemetry_record *record = ring_begin(output->records);
    *record = *heading;
    size_t slopes = output->geometry.slopes, actuators = output->geometry.actuators;
    memcpy(record->values, engine_slopes(output->engine), slopes * sizeof(float));
    memcpy(record->values + slopes, guard_command(output->steering.guard),
           actuators * sizeof(float));
    ring_commit(output->records);
}

static void answer_frame(struct output *output)
{
    const struct pool_frame *frame = &output->pool->slots[output->slot].frame;
    struct steering *steering = &output->steering;
    enum state state = steering->state;
    int64_t product_ns = clock_now_ns();
    struct steering_answer answer =
        steering_answer(steering, engine_product(output->engine), frame->number);

    /* The mirror has its command: from here on nothing adds to the latency. */
    output->last_frame_ns = answer.sent_ns;
    if (!finish_job(output))
        return;
    latency_add(&output->latency, answer.sent_ns - frame->pixel_ns);
    write_pixels(output, frame); /* first, so that whoever sees a record finds its pixels */
    write_record(output, &(struct telemetry_record){
                             .frame = frame->number,
                             .generation = steering->generation->number,
                             .time_s = clock_unix_s(frame->pixel_ns),
                             .pixel_ns = frame->pixel_ns,
                             .latency_us = (float)(answer.sent_ns - frame->pixel_ns) / NS_PER_US,
                             .ingest_us = (float)(frame->ingested_ns - frame->pixel_ns) / NS_PER_US,
                             .product_us = (float)(product_ns - frame->pixel_ns) / NS_PER_US,
                             .state = state,
                             .sent = answer.sent,
                             .clipped = answer.clipped});
    output->slot = POOL_NO_SLOT;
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
