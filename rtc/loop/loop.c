#include "rtc/loop/loop.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "rtc/loop/legacy.h"

#include <stdlib.h>
#include <string.h>

#define USUAL_RING_BYTES ((size_t)24 << 20)
#define LONGEST_SLEEP_NS (20 * NS_PER_MS)
#define BLOCKED_PATIENCE_NS (2 * NS_PER_S) /* longer than the slowest ramp's step */
#define RING_FEWEST_ENTRIES 4
#define RING_MOST_ENTRIES 65536

struct loop {
    struct ingest ingest;
    struct output output;
    struct pool pool;
    alignas(CACHE_LINE) struct event news;
    alignas(CACHE_LINE) struct parameters parameters;
    pthread_mutex_t requesting;
    struct engine *engine;
    struct joined *joined;
    struct watch *watch, *own_watch;
    struct legacy legacy;
};

static struct ring *create_ring(const struct loop_spec *spec, const char *name, size_t bytes,
                                size_t entry_bytes, struct ring_geometry geometry,
                                struct error *error)
{
    bytes = bytes ? bytes : USUAL_RING_BYTES;
    size_t room = name ? ring_room_bytes() / 4 * 3 : SIZE_MAX; /* a container has only 64 MiB */
    if (bytes > room) {
        log_warning("/dev/shm is short of room, so a telemetry ring has %zu MiB rather than %zu",
                    room >> 20, bytes >> 20);
        bytes = room;
    }
    size_t capacity =
        LESSER(bytes / ROUND_UP(entry_bytes + CACHE_LINE, CACHE_LINE), RING_MOST_ENTRIES);
    return ring_create(&(struct ring_spec){name, spec->ring_group, entry_bytes,
                                           GREATER(capacity, RING_FEWEST_ENTRIES), geometry},
                       error);
}

static bool create_rings(struct output *output, const struct loop_spec *spec, struct error *error)
{
    struct ring_geometry geometry = {spec->engine.width, spec->engine.height,
                                     engine_slope_count(&spec->engine), spec->engine.actuators};
    size_t record_bytes = telemetry_record_bytes(geometry.slopes, geometry.actuators);
    size_t frame_bytes = telemetry_pixels_bytes(geometry, PIXEL_F32);
    output->geometry = geometry;
    output->records =
        create_ring(spec, spec->records_name, spec->ring_bytes, record_bytes, geometry, error);
    if (output->records)
        output->pixels = create_ring(spec, spec->pixels_name, spec->pixel_ring_bytes, frame_bytes,
                                     geometry, error);
    return output->pixels;
}

/* A bounded kernel leaves the GPU only when it is polled. */
static int64_t longest_sleep_ns(const struct engine_spec *engine)
{
    return engine->max_kernel_ns ? LESSER(engine->max_kernel_ns / 4, LONGEST_SLEEP_NS)
                                 : LONGEST_SLEEP_NS;
}

static void connect_threads(struct loop *loop, const struct loop_spec *spec)
{
    pool_init(&loop->pool);
    loop->ingest =
        (struct ingest){.camera = loop->joined ? joined_camera(loop->joined) : spec->camera,
                        .engine = loop->engine,
                        .pool = &loop->pool,
                        .news = &loop->news,
                        .beat = &loop->watch->ingest.count,
                        .height = spec->engine.height};
    loop->output =
        (struct output){.engine = loop->engine,
                        .pool = &loop->pool,
                        .news = &loop->news,
                        .generations = &loop->parameters.mailbox,
                        .damaged_run = &loop->ingest.damaged_run,
                        .engine_timeout_ns = spec->engine.timeout_ns,
                        .longest_sleep_ns = longest_sleep_ns(&spec->engine),
                        .requests.news = &loop->news,
                        .joined = loop->joined,
                        .steering.culprits = {.joined = loop->joined, .sections = spec->sections},
                        .steering.heard_ns = &loop->ingest.heard_ns,
                        .steering.guard = loop->legacy.guard,
                        .slot = POOL_NO_SLOT};
}

/* A resumed loop has them already. */
static bool join_cameras(struct loop *loop, struct joined_spec cameras, struct error *error)
{
    for (int i = 0; i < cameras.count; i++)
        cameras.members[i].beat = &loop->watch->readers[i].count;
    return cameras.count == 0 || loop->joined || (loop->joined = joined_create(&cameras, error));
}

static bool assemble(struct loop *loop, const struct loop_spec *spec, struct error *error)
{
    struct engine_spec engine = spec->engine;
    engine.beat = &loop->watch->output.count;
    engine.side_count = design_side_count(spec->law.kind);
    loop->engine = engine_create(&engine, error);
    if (!loop->engine || !join_cameras(loop, spec->cameras, error))
        return false;
    connect_threads(loop, spec);
    struct output *output = &loop->output;
    if (!parameters_init(&loop->parameters, spec, loop->engine, &loop->news, error) ||
        !create_rings(output, spec, error) ||
        !steering_init(&output->steering, spec, &loop->parameters, loop->watch, error))
        return false;
    if (loop->legacy.guard)
        legacy_give(&loop->legacy, &loop->ingest, output, &loop->parameters);
    return thread_start(&output->thread, "output", spec->output, output_run, output, error) &&
           thread_start(&loop->ingest.thread, "ingest", spec->ingest, ingest_run, &loop->ingest,
                        error);
}

struct loop *loop_create(const struct loop_spec *spec, struct error *error)
{
    struct loop *loop = memory_zeroed(1, sizeof *loop);
    if (loop) {
        pthread_mutex_init(&loop->requesting, NULL);
        loop->own_watch = spec->watch ? NULL : memory_zeroed(1, sizeof(struct watch));
        loop->watch = spec->watch ? spec->watch : loop->own_watch;
    }
    if (loop && loop->watch ? assemble(loop, spec, error) : error_no_memory(error))
        return loop;
    loop_destroy(loop);
    return NULL;
}

static void stop_threads(struct loop *loop)
{
    loop->ingest.quit = true;
    loop->output.quit = true;
    event_signal(&loop->news);
    thread_join(&loop->ingest.thread);
    thread_join(&loop->output.thread);
}

/* Frees all that assemble() made but a guard that is kept. The threads have stopped. */
static void dismantle(struct loop *loop)
{
    engine_destroy(loop->engine);
    if (loop->legacy.guard)
        loop->output.steering.guard = NULL;
    steering_free(&loop->output.steering);
    ring_close(loop->output.records);
    ring_close(loop->output.pixels);
    parameters_free(&loop->parameters);
    loop->engine = NULL;
    memset(&loop->output, 0, sizeof loop->output);
    memset(&loop->parameters, 0, sizeof loop->parameters);
}

void loop_destroy(struct loop *loop)
{
    if (!loop)
        return;
    stop_threads(loop);
    joined_destroy(loop->joined);
    dismantle(loop);
    legacy_free(&loop->legacy);
    free(loop->own_watch);
    free(loop);
}

bool loop_may_suspend(struct loop *loop, struct error *error)
{
    const struct steering *steering = &loop->output.steering;
    enum state state = steering->state;
    enum parking parking = steering->parking;
    struct trip fault = steering->fault;
    if (state == STATE_CLOSED || state == STATE_HOLD)
        return error_runtime(error,
                             "the boxes cannot change while the loop is %s; `aortc ctl open` first",
                             state == STATE_HOLD ? "on hold" : "closed");
    if (state == STATE_FAULT && fault.kind == TRIP_ENGINE)
        return error_runtime(error, "the engine has failed; restart the service");
    if (parking == PARKING_UNDER_WAY || parking == PARKING_BLOCKED)
        return error_runtime(error, "the boxes cannot change until the mirror is parked");
    return true;
}

bool loop_suspend(struct loop *loop, struct error *error)
{
    if (loop->output.steering.stopping)
        return error_runtime(error, "the service is stopping");
    if (!loop_may_suspend(loop, error) || !legacy_reserve(&loop->legacy, &loop->output, error))
        return false;
    loop->watch->suspended = true;
    stop_threads(loop);
    legacy_take(&loop->legacy, &loop->ingest, &loop->output, &loop->parameters);
    return true;
}

/* The old engine goes first: on a GPU, memory cannot be allocated behind its kernel. */
bool loop_resume(struct loop *loop, const struct loop_spec *spec, struct error *error)
{
    if (loop->output.records)
        ring_mark_replaced(loop->output.records);
    if (loop->output.pixels)
        ring_mark_replaced(loop->output.pixels);
    dismantle(loop);
    bool resumed = assemble(loop, spec, error);
    if (resumed)
        loop->watch->suspended = false;
    else
        stop_threads(loop);
    return resumed;
}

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
    const struct steering *steering = &loop->output.steering;
    enum parking parking;
    uint64_t commands = steering->commands;
    int64_t progress_ns = clock_now_ns();
    while ((parking = steering->parking) == PARKING_UNDER_WAY ||
           (parking == PARKING_BLOCKED && clock_now_ns() - progress_ns < BLOCKED_PATIENCE_NS)) {
        clock_sleep_until(clock_now_ns() + 200 * NS_PER_US);
        if (steering->commands != commands) {
            commands = steering->commands;
            progress_ns = clock_now_ns();
        }
    }
    if (parking == PARKING_BLOCKED)
        return error_runtime(error, "the mirror is not parked: its driver cannot send");
    if (parking == PARKING_NOT_ASKED && request == LOOP_PARK_MIRROR)
        return error_runtime(error, "another request came before the mirror was parked");
    return true;
}

bool loop_request(struct loop *loop, enum loop_request request, struct error *error)
{
    struct output_request letter = {.request = request};
    pthread_mutex_lock(&loop->requesting);
    mailbox_send(&loop->output.requests, &letter);
    pthread_mutex_unlock(&loop->requesting);
    if (letter.refusal)
        return error_runtime(error, "%s", letter.refusal);
    bool parks = request == LOOP_PARK_MIRROR || request == LOOP_RESET || request == LOOP_STOP;
    return !parks || await_parking(loop, request, error);
}

bool loop_update(struct loop *loop, const struct loop_update *update, struct loop_change *change,
                 struct error *error)
{
    struct loop_change unwanted;
    return parameters_update(&loop->parameters, update, change ? change : &unwanted, error);
}

void loop_status(struct loop *loop, struct loop_status *status)
{
    struct output *output = &loop->output;
    uint64_t trips = output->steering.trips; /* first: a trip is counted once all else is set */
    *status = (struct loop_status){.state = output->steering.state,
                                   .trips = trips,
                                   .trip_record = output->steering.trip_record,
                                   .light = output->light,
                                   .pixels_saturated = output->pixels_saturated,
                                   .generation = loop->parameters.number,
                                   .last_frame = output->steering.last_frame,
                                   .frames = loop->legacy.frames + ring_count(output->records),
                                   .frames_lost = loop->ingest.lost,
                                   .frames_skipped = loop->ingest.skipped,
                                   .commands = output->steering.commands,
                                   .commands_clipped = output->steering.clipped,
                                   .commands_refused = output->steering.refused,
                                   .ingest = loop->ingest.thread.report,
                                   .output = output->thread.report};
    status->latency_us.p50 = latency_percentile_us(&output->latency, 0.5);
    status->latency_us.p99 = latency_percentile_us(&output->latency, 0.99);
    status->latency_us.p999 = latency_percentile_us(&output->latency, 0.999);
    status->latency_us.max = latency_percentile_us(&output->latency, 1);
    status->reader_count = loop->joined ? joined_report(loop->joined, status->readers) : 0;
    if (status->state == STATE_FAULT) {
        trip_describe(output->steering.fault, loop->engine, status->fault, sizeof status->fault);
        culprits_name(&output->steering.culprits, status->fault, sizeof status->fault);
    }
    if (status->state == STATE_HOLD)
        trip_describe(output->steering.held, loop->engine, status->held, sizeof status->held);
}

uint64_t loop_trips(const struct loop *loop)
{
    return loop->output.steering.trips;
}
