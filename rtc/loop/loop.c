/* Makes a loop, replaces its engine, and ends it. */
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "rtc/loop/loop_parts.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_SLEEP_NS (20 * NS_PER_MS)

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
                        .intake = &loop->intake,
                        .beat = &loop->watch->ingest.count};
    loop->output =
        (struct output){.engine = loop->engine,
                        .pool = &loop->pool,
                        .news = &loop->news,
                        .next_generation = &loop->generations.mailbox,
                        .damaged_run = &loop->ingest.damaged_run,
                        .engine_timeout_ns = spec->engine.timeout_ns,
                        .longest_sleep_ns = longest_sleep_ns(&spec->engine),
                        .requests.news = &loop->news,
                        .joined = loop->joined,
                        .machine.source = {.joined = loop->joined, .sections = spec->sections},
                        .machine.heard_ns = &loop->ingest.heard_ns,
                        .machine.guard = loop->retained.guard,
                        .slot = POOL_NO_SLOT};
}

static bool connect_cameras(struct loop *loop, const struct loop_spec *spec, struct error *error)
{
    struct joined_spec cameras = spec->cameras;
    for (int i = 0; i < cameras.count; i++)
        cameras.members[i].beat = &loop->watch->readers[i].count;
    loop->intake.news = &loop->news;
    return (cameras.count == 0 || (loop->joined = joined_create(&cameras, error))) &&
           intake_init(&loop->intake, &spec->camera, loop->joined, spec->engine.width,
                       spec->engine.height, error);
}

static bool create_engine(struct loop *loop, struct engine_spec spec, struct error *error)
{
    const struct mosaic *mosaic = &loop->intake.mosaic;
    uint16_t *end_rows = NULL;
    if (mosaic->scrambled) {
        if (!(end_rows = calloc((size_t)spec.width * spec.height, sizeof *end_rows)))
            return error_no_memory(error);
        mosaic_end_rows(mosaic, end_rows);
    }
    spec.end_rows = end_rows;
    spec.meanwhile = output_meanwhile;
    spec.meanwhile_argument = &loop->output;
    loop->engine = engine_create(&spec, error);
    free(end_rows);
    return loop->engine;
}

/* Any other process would take a whole time slice from one of them. */
static void leave_a_core(struct loop_spec *spec)
{
    struct thread_wish *wishes[2 + MAX_CAMERAS + ENGINE_MAX_WORKERS] = {&spec->ingest,
                                                                        &spec->output};
    int count = 2;
    for (int i = 0; i < spec->cameras.count; i++)
        wishes[count++] = &spec->cameras.members[i].wish;
    for (int i = 0; i < LESSER(spec->engine.worker_count, ENGINE_MAX_WORKERS); i++)
        wishes[count++] = &spec->engine.workers[i];
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        thread_leave_a_core(wishes, count, allowed);
}

static bool assemble(struct loop *loop, const struct loop_spec *wanted, struct error *error)
{
    struct loop_spec placed = *wanted, *spec = &placed;
    leave_a_core(spec);
    bool resumed = loop->intake.mosaic.count > 0;
    if (!(resumed || connect_cameras(loop, spec, error)) ||
        !create_engine(loop, spec->engine, error))
        return false;
    connect_threads(loop, spec);
    struct output *output = &loop->output;
    if (!generations_init(&loop->generations, spec, loop->engine, &loop->news, error) ||
        !output_create_rings(output, spec, error) ||
        !state_machine_init(&output->machine, spec, &loop->generations, loop->watch, error))
        return false;
    if (loop->retained.guard)
        retained_state_give(&loop->retained, &loop->ingest, output, &loop->generations);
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
    if (loop->retained.guard)
        loop->output.machine.guard = NULL;
    state_machine_free(&loop->output.machine);
    ring_close(loop->output.records);
    ring_close(loop->output.pixels);
    generations_free(&loop->generations);
    loop->engine = NULL;
    memset(&loop->output, 0, sizeof loop->output);
    memset(&loop->generations, 0, sizeof loop->generations);
}

void loop_destroy(struct loop *loop)
{
    if (!loop)
        return;
    stop_threads(loop);
    dismantle(loop); /* first, since the engine may read the joined cameras' memory */
    intake_free(&loop->intake);
    joined_destroy(loop->joined);
    retained_state_free(&loop->retained);
    free(loop->own_watch);
    free(loop);
}

bool loop_may_suspend(struct loop *loop, struct error *error)
{
    const struct state_machine *machine = &loop->output.machine;
    enum state state = machine->state;
    enum parking parking = machine->parking;
    if (state == STATE_CLOSED || state == STATE_HOLD)
        return error_runtime(error,
                             "the boxes cannot change while the loop is %s; `aortc ctl open` first",
                             state == STATE_HOLD ? "on hold" : "closed");
    if (machine->engine_failed)
        return error_runtime(error, "the engine has failed; restart the service");
    if (parking == PARKING_UNDER_WAY || parking == PARKING_BLOCKED)
        return error_runtime(error, "the boxes cannot change until the mirror is parked");
    return true;
}

bool loop_suspend(struct loop *loop, struct error *error)
{
    if (loop->output.machine.stopping)
        return error_runtime(error, "the service is stopping");
    if (!loop_may_suspend(loop, error) ||
        !retained_state_reserve(&loop->retained, &loop->output, error))
        return false;
    loop->watch->suspended = true;
    stop_threads(loop);
    retained_state_take(&loop->retained, &loop->ingest, &loop->output, &loop->generations);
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
