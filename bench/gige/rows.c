#include "bench/gige/rows.h"

#include "base/os/memory.h"
#include "bench/gige/sender.h"
#include "bench/measure.h"
#include "bench/take.h"
#include "camera/aravis/link.h"
#include "camera/genicam.h"
#include "camera/gvsp.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE_NS (10 * NS_PER_S)

static const char *const receiver_names[GIGE_RECEIVERS] = {"aravis", "direct"};

struct run {
    const struct plan *plan;
    const struct workload *workload;
    enum gige_receiver receiver;
    struct sender *sender;
    struct camera camera;
    struct aortc_error camera_error;
    struct loop *loop;

    struct take take;
    struct sent *sent;
    int64_t *answered_ns;
    _Atomic uint64_t last_answered;
};

static int mirror_send(void *device, const struct aortc_command *command)
{
    int64_t now_ns = clock_now_ns();
    struct run *run = device;
    if (command->frame - 1 < schedule_total(&run->take.schedule))
        run->answered_ns[command->frame - 1] = now_ns;
    take_note_command(&run->take, command->frame, command->values, now_ns);
    run->last_answered = command->frame;
    return 0;
}

static const struct aortc_mirror_driver mirror_driver = {
    .abi = AORTC_MIRROR_ABI, .size = sizeof mirror_driver, .name = "bench", .send = mirror_send};

/* The sender, then Aravis's thread, take the cores after the loop's. */
enum { EXTRA_SENDER, EXTRA_ARAVIS };

static struct thread_wish extra_wish(const struct plan *plan, int extra)
{
    return cores_sender_wish(&plan->cores, CORE_OUTPUT + plan->threads.items[0] + extra);
}

/* On a thread of its own, whose core Aravis's threads inherit. */
static void open_camera(void *argument)
{
    struct run *run = argument;
    struct aortc_value values[GENICAM_KEYS] = {
        [GENICAM_ADDRESS] = {0, SENDER_ADDRESS},
        [GENICAM_RECEIVER] = {0, receiver_names[run->receiver]},
        [GENICAM_PIXEL_FORMAT] = {0, "Mono16"},
        [GENICAM_FRAME_RATE] = {strtod(SENDER_IDLE_HZ, NULL), SENDER_IDLE_HZ},
        [GENICAM_PACKET_SIZE] = {run->plan->packet_size, "given"},
    };
    const struct engine_spec *engine = &run->workload->spec.engine;
    struct aortc_camera_setup setup = {values, engine->width, engine->height};
    run->camera = (struct camera){&camera_aravis_driver,
                                  camera_aravis_driver.open(&setup, &run->camera_error), NULL};
}

static bool start_loop(struct run *run, struct error *error)
{
    const struct plan *plan = run->plan;
    struct thread_wish opener = {.core = extra_wish(plan, EXTRA_ARAVIS).core};
    if (!cores_run_one(opener, open_camera, run, error))
        return false;
    if (!run->camera.device)
        return error_runtime(error, "%s", run->camera_error.text);
    struct loop_spec spec =
        measure_loop_spec(plan, run->workload,
                          (struct variant){PLAN_CPU, plan->precisions.items[0],
                                           plan->threads.items[0], LAW_INTEGRATOR});
    spec.ingest.shared |=
        extra_wish(plan, run->receiver == GIGE_DIRECT ? EXTRA_SENDER : EXTRA_ARAVIS).shared;
    spec.camera = run->camera;
    spec.mirrors[0] = (struct mirror){&mirror_driver, run};
    spec.ring_group = RING_NO_GROUP;
    spec.start_closed = true;
    spec.settings.trips.damaged_frames = 0; /* they count as missed */
    return (run->loop = loop_create(&spec, error));
}

static bool is_connected(const struct run *run)
{
    struct aortc_reading first;
    return run->camera.driver->report(run->camera.device, &first, 1) == 1 && first.value != 0;
}

static bool is_finished(const struct run *run)
{
    return run->last_answered == schedule_total(&run->take.schedule);
}

static void await(const struct run *run, bool (*condition)(const struct run *run))
{
    for (int64_t end_ns = clock_now_ns() + PATIENCE_NS; !condition(run) && clock_now_ns() < end_ns;)
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
}

static bool play(struct run *run, struct gige_row *row, struct error *error)
{
    size_t total = schedule_total(&row->schedule);
    run->sent = memory_zeroed(total, sizeof *run->sent);
    run->answered_ns = memory_zeroed(total, sizeof *run->answered_ns);
    if (!take_allocate(&run->take, total, workload_actuators(run->workload), error) || !run->sent ||
        !run->answered_ns)
        return error_no_memory(error);
    run->take.schedule = row->schedule;
    run->take.first_number = 1;
    run->sender = sender_create(run->workload, run->plan->packet_size, error);
    if (!run->sender || !start_loop(run, error))
        return false;
    await(run, is_connected);
    if (!sender_play(run->sender, row->schedule.rate_hz, run->sent, total,
                     extra_wish(run->plan, EXTRA_SENDER), error))
        return false;
    await(run, is_finished);
    struct loop_status status;
    loop_status(run->loop, &status);
    row->ingest = status.ingest;
    row->output = status.output;
    return !*status.fault ||
           error_runtime(error, "the loop stopped with a fault: %s", status.fault);
}

/* The times count from the sender's own stamps, not from a schedule that it may have missed. */
static bool judge(struct run *run, struct gige_row *row, struct error *error)
{
    struct take *take = &run->take;
    size_t total = schedule_total(&take->schedule);
    for (size_t i = 0; i < total; i++) {
        int64_t last_ns = run->sent[i].last_ns;
        take->latency_us[i] = run->answered_ns[i] ? (run->answered_ns[i] - last_ns) / 1e3F : NAN;
        take->interval_us[i] = (last_ns - run->sent[i].first_ns) / 1e3F;
    }
    row->wire_us = stats_median(take->interval_us, total);
    return measure_and_check(run->plan, run->workload, take, run->plan->precisions.items[0],
                             &row->outcome, error);
}

static bool measure_row(const struct plan *plan, const struct workload *workload,
                        enum gige_receiver receiver, struct gige_row *row, struct error *error)
{
    struct run run = {.plan = plan, .workload = workload, .receiver = receiver};
    measure_progress("%s, receiver = %s", row->size, row->receiver);
    bool played = play(&run, row, error);
    loop_destroy(run.loop);
    if (run.camera.device)
        run.camera.driver->close(run.camera.device);
    sender_destroy(run.sender);
    bool done = played && judge(&run, row, error);
    take_free(&run.take);
    free(run.sent);
    free(run.answered_ns);
    return done || error_prefix(error, "%s, receiver = %s: ", row->size, row->receiver);
}

/* By default a frame is on the wire for at most half the period, like the other rows' readout. */
static bool plan_schedule(const struct plan *plan, const struct workload *workload,
                          struct schedule *schedule, struct error *error)
{
    size_t bytes = workload_pixels(workload) * sizeof(uint16_t);
    double wire_us = link_frame_bits(bytes, plan->packet_size) / SENDER_MBPS;
    if (plan->rate_hz * wire_us > 1e6)
        return error_input(error, "--rate: 1 GbE carries %s frames at up to %.0f Hz",
                           workload->name, floor(1e6 / wire_us));
    size_t block = plan->packet_size - GVSP_IP_UDP_BYTES - GVSP_HEADER_BYTES;
    *schedule = schedule_make(
        plan->rate_hz ? plan->rate_hz
                      : schedule_rate_for(workload->rate_hz, wire_us, USUAL_READOUT_SHARE),
        (int)DIVIDE_UP(bytes, block), plan->frames);
    return true;
}

static bool measure_size(const struct plan *plan, const struct size *size, struct gige_row *rows,
                         struct error *error)
{
    struct workload workload;
    struct schedule schedule;
    bool done = workload_from_size(&workload, size, &plan->kinds[plan->sensors.items[0]],
                                   plan->shuffle, &plan->all_cores, error) &&
                plan_schedule(plan, &workload, &schedule, error);
    for (int i = 0; done && i < GIGE_RECEIVERS; i++) {
        rows[i] = (struct gige_row){size->name, receiver_names[i], .schedule = schedule};
        done = measure_row(plan, &workload, i, &rows[i], error);
        rows[i].speedup = rows[GIGE_ARAVIS].outcome.latency.p50_us / rows[i].outcome.latency.p50_us;
    }
    workload_free(&workload);
    return done;
}

bool gige_measure_and_print(const struct plan *plan, struct error *error)
{
    static struct gige_row rows[PLAN_MAX_LIST * GIGE_RECEIVERS];
    openblas_set_num_threads(1);
    bool done = true;
    for (int i = 0; done && i < plan->sizes.count; i++)
        done = measure_size(plan, &plan->sizes.items[i], rows + (size_t)i * GIGE_RECEIVERS, error);
    measure_progress("%s", "");
    if (done)
        gige_print(plan, rows, plan->sizes.count * GIGE_RECEIVERS);
    return done;
}
