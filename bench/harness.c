#include "bench/harness.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "base/os/memory.h"
#include "base/os/pace.h"
#include "bench/sky.h"

#include <stdalign.h>
#include <stdlib.h>

#define SETTLE_NS (2 * NS_PER_MS)   /* for the caller to fall asleep before the first frame */
#define PATIENCE_NS (20 * NS_PER_S) /* with a loop that answers nothing */
#define POLL_NS (20 * NS_PER_US)
#define FEWEST_IN_LOCKSTEP 8

/* A frame's number seeds its pixels, which must not depend on how long an earlier take was. */
#define NUMBERS_PER_TAKE (UINT64_C(1) << 32)

/* Pixels are written this long before they are due, and longer at a cautious speed of writing. */
#define WRITE_AHEAD_NS (30 * NS_PER_US)
#define WRITE_BYTES_PER_NS 4

/* The ingest thread's, while a take plays. */
struct playhead {
    size_t frame;
    int strip;
    bool chosen, written; /* the frame; the strip */
    uint64_t next_record, answered_number;
    int64_t answered_pixel_ns, heard_ns;
};

struct harness {
    const struct workload *workload;
    struct loop *loop;
    uint64_t next_number;
    _Atomic(struct take *) mirror_take;

    alignas(CACHE_LINE) _Atomic(struct take *) playing; /* the camera clears it at the end */
    struct event changed;
    struct playhead head;
};

/* The camera reads the telemetry, as it has time between frames and no other thread need wake. */
static void read_records(struct harness *harness, struct take *take)
{
    struct playhead *head = &harness->head;
    const struct ring *ring = loop_records(harness->loop);
    struct telemetry_record record;
    for (; head->next_record < ring_count(ring); head->next_record++) {
        if (ring_read(ring, head->next_record, &record, sizeof record) != RING_OK || !record.sent)
            continue;
        take_note_record(take, &record, head->answered_pixel_ns);
        head->answered_number = record.frame;
        head->answered_pixel_ns = record.pixel_ns;
        head->heard_ns = clock_now_ns();
    }
}

static bool all_answered(const struct harness *harness, const struct take *take)
{
    const struct playhead *head = &harness->head;
    return head->frame == 0 || head->answered_number + 1 >= take->first_number + head->frame;
}

static bool await_answer(struct harness *harness, struct take *take, bool spin, int64_t deadline_ns)
{
    for (read_records(harness, take); !all_answered(harness, take); read_records(harness, take)) {
        int64_t now_ns = clock_now_ns();
        if (now_ns > deadline_ns)
            return false;
        if (!spin)
            clock_sleep_until(now_ns + POLL_NS);
    }
    return true;
}

static bool await_moment(int64_t moment_ns, bool spin, int64_t deadline_ns)
{
    pace_idle(LESSER(moment_ns, deadline_ns), spin);
    return moment_ns <= deadline_ns;
}

static int rows_before(const struct harness *harness, const struct take *take, int strip)
{
    return harness->workload->raw_height * strip / take->schedule.strips;
}

/* These three return false at the deadline, and carry on from there when called again. */
static bool write_strip(struct harness *harness, struct take *take, struct aortc_frame *frame,
                        int64_t due_ns, int64_t deadline_ns)
{
    struct playhead *head = &harness->head;
    int first = rows_before(harness, take, head->strip),
        end = rows_before(harness, take, head->strip + 1);
    int64_t bytes = (int64_t)sizeof(uint16_t) * (end - first) * harness->workload->raw_width;
    int64_t write_ns = due_ns - WRITE_AHEAD_NS - bytes / WRITE_BYTES_PER_NS;
    struct sky *sky = harness->workload->sky;
    if (!head->written && (sky || await_moment(write_ns, frame->spin, deadline_ns))) {
        if (!sky)
            workload_draw(harness->workload, frame->number, first, end, frame->pixels);
        else if (head->strip == 0) /* too slow to keep pace with the strips, so ahead of them */
            sky_draw(sky, frame->number, frame->pixels);
        head->written = true;
    }
    return head->written;
}

static bool deliver_on_schedule(struct harness *harness, struct take *take,
                                struct aortc_frame *frame, int64_t deadline_ns)
{
    struct playhead *head = &harness->head;
    frame->time_ns = schedule_last_pixel_ns(&take->schedule, head->frame);
    for (;;) {
        int64_t due_ns = schedule_strip_ns(&take->schedule, head->frame, head->strip);
        if (!write_strip(harness, take, frame, due_ns, deadline_ns) ||
            !await_moment(due_ns, frame->spin, deadline_ns))
            return false;
        if (++head->strip == take->schedule.strips)
            return true;
        frame->rows_ready(frame, rows_before(harness, take, head->strip));
        head->written = false;
    }
}

static bool deliver_in_lockstep(struct harness *harness, struct take *take,
                                struct aortc_frame *frame, int64_t deadline_ns)
{
    if (!write_strip(harness, take, frame, take->schedule.start_ns, deadline_ns) ||
        !await_answer(harness, take, frame->spin, deadline_ns))
        return false;
    frame->time_ns = clock_now_ns();
    if (harness->head.frame >= FEWEST_IN_LOCKSTEP &&
        frame->time_ns > take->schedule.start_ns + take->lockstep_ns)
        take->schedule.frames = harness->head.frame + 1;
    return true;
}

static bool deliver(struct harness *harness, struct take *take, struct aortc_frame *frame,
                    int64_t deadline_ns)
{
    struct playhead *head = &harness->head;
    if (!head->chosen) {
        read_records(harness, take);
        if (take_frame_waits(take, head->frame) &&
            !await_answer(harness, take, frame->spin, deadline_ns))
            return false;
        if (!take->lockstep_ns)
            head->frame = take_catch_up(take, head->frame, clock_now_ns());
        head->chosen = true;
    }
    frame->format = AORTC_PIXEL_U16;
    frame->number = take->first_number + head->frame;
    if (!(take->lockstep_ns ? deliver_in_lockstep : deliver_on_schedule)(harness, take, frame,
                                                                         deadline_ns))
        return false;
    head->frame++;
    head->strip = 0;
    head->chosen = head->written = false;
    return true;
}

static enum aortc_read_result camera_read(void *device, struct aortc_frame *frame,
                                          int64_t timeout_ns)
{
    struct harness *harness = device;
    int64_t now_ns = clock_now_ns(), deadline_ns = now_ns + timeout_ns;
    uint32_t seen = event_read(&harness->changed);
    struct take *take = atomic_load(&harness->playing);
    if (!take) {
        event_wait(&harness->changed, seen, deadline_ns);
        return AORTC_READ_TIMEOUT;
    }
    bool silent = now_ns > harness->head.heard_ns + PATIENCE_NS;
    if (!silent && harness->head.frame < schedule_total(&take->schedule))
        return deliver(harness, take, frame, deadline_ns) ? AORTC_READ_FRAME : AORTC_READ_TIMEOUT;
    if (silent || await_answer(harness, take, frame->spin, deadline_ns)) {
        atomic_store(&harness->playing, NULL);
        event_signal(&harness->changed);
    }
    return AORTC_READ_TIMEOUT;
}

static int mirror_send(void *device, const struct aortc_command *command)
{
    int64_t now_ns = clock_now_ns();
    struct harness *harness = device;
    struct take *take = atomic_load(&harness->mirror_take);
    if (take)
        take_note_command(take, command->frame, command->values, now_ns);
    if (harness->workload->sky)
        sky_take_command(harness->workload->sky, command->frame, command->values);
    return 0;
}

static const struct aortc_camera_driver camera_driver = {
    .abi = AORTC_CAMERA_ABI, .size = sizeof camera_driver, .name = "bench", .read = camera_read};

static const struct aortc_mirror_driver mirror_driver = {
    .abi = AORTC_MIRROR_ABI, .size = sizeof mirror_driver, .name = "bench", .send = mirror_send};

struct harness *harness_create(const struct workload *workload, const struct loop_spec *spec,
                               struct error *error)
{
    struct harness *harness = memory_zeroed(1, sizeof *harness);
    if (!harness) {
        error_no_memory(error);
        return NULL;
    }
    harness->workload = workload;
    harness->next_number = 1;
    struct loop_spec complete = *spec;
    complete.camera = (struct camera){&camera_driver, harness, workload->spec.camera.map};
    complete.mirrors[0] = (struct mirror){&mirror_driver, harness};
    complete.ring_group = RING_NO_GROUP;
    complete.start_closed = true;
    harness->loop = loop_create(&complete, error);
    if (harness->loop)
        return harness;
    free(harness);
    return NULL;
}

void harness_destroy(struct harness *harness)
{
    loop_destroy(harness->loop);
    free(harness);
}

struct loop *harness_loop(struct harness *harness)
{
    return harness->loop;
}

static bool check_outcome(struct harness *harness, const struct take *take, struct error *error)
{
    struct loop_status status;
    loop_status(harness->loop, &status);
    if (status.fault[0])
        return error_runtime(error, "the loop stopped with a fault: %s", status.fault);
    if (!all_answered(harness, take) || harness->head.frame < schedule_total(&take->schedule))
        return error_runtime(error, "the loop sent no command for %d s",
                             (int)(PATIENCE_NS / NS_PER_S));
    if (take->clipped_frames)
        return error_runtime(error, "the guard had to limit %zu commands, which no pixels explain",
                             take->clipped_frames);
    return true;
}

bool harness_play(struct harness *harness, struct take *take, struct error *error)
{
    take->first_number = harness->next_number;
    take->schedule.start_ns = clock_now_ns() + SETTLE_NS;
    harness->head.frame = 0;
    harness->head.heard_ns = take->schedule.start_ns;
    if (!take->lockstep_ns)
        atomic_store(&harness->mirror_take, take);
    atomic_store(&harness->playing, take);
    event_signal(&harness->changed);
    for (uint32_t seen; seen = event_read(&harness->changed), atomic_load(&harness->playing);)
        event_wait(&harness->changed, seen, clock_now_ns() + 3600 * NS_PER_S);
    harness->next_number += NUMBERS_PER_TAKE;
    take_complete_samples(take);
    return check_outcome(harness, take, error);
}
