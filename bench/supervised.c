#include "bench/supervised.h"

#include "ao/reconstruct/reconstructor.h"
#include "base/files/array_file.h"
#include "base/os/affinity.h"
#include "bench/harness.h"
#include "bench/measure.h"
#include "bench/sky.h"
#include "bench/temporary.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/layout.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/spec.h"
#include "rtc/supervisor/supervisor.h"

#include <math.h>
#include <string.h>

#define PLAIN_FRAMES 2000
#define SETTLING_FRAMES 6000 /* for the tasks' first fits, which come once */
#define TIMED_FRAMES 12000

/* Static, since the supervisor's threads may outlive the benchmark. */
static struct store store;
static struct workload workload;
static struct take takes[3];
static struct harness *harness;

static bool load_setup(const struct size *size, struct error *error)
{
    char lines[8][PATH_MAX + 32];
    snprintf(lines[0], sizeof *lines, "service.calibration=%s", temporary_path("sets").text);
    snprintf(lines[1], sizeof *lines, "sensor.boxes=%s", temporary_path("boxes.npy").text);
    snprintf(lines[2], sizeof *lines, "mirror.map=%s", temporary_path("map.npy").text);
    snprintf(lines[3], sizeof *lines, "mirror.actuators=%d", size->actuators);
    snprintf(lines[4], sizeof *lines, "mirror.stroke_m=%g", SKY_STROKE_M);
    snprintf(lines[5], sizeof *lines, "control.delay=%d", SKY_DELAY);
    snprintf(lines[6], sizeof *lines, "control.frame_rate=%g", size->rate_hz);
    snprintf(lines[7], sizeof *lines, "telescope.diameter_m=%g",
             SKY_PITCH_M * size->side / size->box_side);
    const char *overrides[] = {lines[0],
                               lines[1],
                               lines[2],
                               lines[3],
                               lines[4],
                               lines[5],
                               lines[6],
                               lines[7],
                               "camera.driver=udp",
                               "camera.listen=127.0.0.1:9",
                               "camera.timeout_ms=600000",
                               "mirror.min=-1000",
                               "mirror.max=1000",
                               "supervisor.tasks=none"};
    const struct rtc_options options = {"/dev/null", overrides, COUNT_OF(overrides)};
    return (store.setup = setup_load(&options, size->side, size->side, error));
}

/* No device is opened. The two arrays cannot be set later, and so need files for a moment. */
static bool make_setup(const struct size *size, const struct array *boxes, const struct array *map,
                       struct error *error)
{
    bool done = temporary_open(error) &&
                array_write(boxes, temporary_path("boxes.npy").text, NULL, 0, error) &&
                array_write(map, temporary_path("map.npy").text, NULL, 0, error) &&
                load_setup(size, error);
    temporary_close();
    return done;
}

/* As `aortc calibrate control` does. */
static bool calibrate(const struct array *interaction, struct error *error)
{
    struct system_layout layout = {0};
    struct optics optics = {0};
    struct reconstructor made = {0};
    const struct reconstructor_request request = {
        .interaction = interaction, .optics = &optics, .slaving = RECONSTRUCTOR_DEFAULT_SLAVING};
    const struct change changes[] = {{"control.interaction", .array = interaction},
                                     {"control.matrix", .array = &made.control},
                                     {"control.modes", .array = &made.modes}};
    measure_progress("making the control matrix");
    bool done = setup_layout(&layout, store.setup, error) &&
                optics_begin(&optics, &layout, error) &&
                reconstructor_make(&made, &request, error) &&
                store_update(&store, &(struct update){changes, .count = COUNT_OF(changes)},
                             &(struct loop_change){0}, error);
    reconstructor_free(&made);
    optics_free(&optics);
    layout_free(&layout);
    return done;
}

static bool start_loop(const struct plan *plan, struct variant variant, struct error *error)
{
    workload.spec = setup_loop_spec(store.setup);
    workload.raw_width = workload.spec.engine.width;
    workload.raw_height = workload.spec.engine.height;
    struct loop_spec spec = measure_loop_spec(plan, &workload, variant);
    spec.engine.camera_streams = true;
    if (!(harness = harness_create(&workload, &spec, error)))
        return false;
    store.loop = harness_loop(harness);
    return true;
}

/* The loop's cores, as a service's status has them. */
static json_t *describe_cores(const struct plan *plan, struct variant variant)
{
    json_t *threads = json_array();
    for (int i = 0, count = CORE_OUTPUT + variant.threads; i < count; i++)
        json_array_append_new(threads, json_pack("{s{si}}", "core", "obtained",
                                                 cores_wish(&plan->cores, i, count).core));
    return json_pack("{s{so}}", "realtime", "threads", threads);
}

static bool start(const struct plan *plan, struct supervised_row *row, struct error *error)
{
    struct array boxes = {0}, map = {0}, interaction = {0};
    store_init(&store);
    supervisor_note_helpers();
    bool done = (workload.sky = sky_create(row->size, error)) &&
                sky_describe(workload.sky, &boxes, &map, &interaction, error) &&
                make_setup(row->size, &boxes, &map, error);
    if (done)
        laws_spare_cores(store.setup->config);
    json_t *cores = describe_cores(plan, row->variant);
    if (done)
        affinity_leave_cores(cores);
    done = done && start_loop(plan, row->variant, error) && calibrate(&interaction, error) &&
           supervisor_start(&store, json_incref(cores), error);
    row->slopes = (int)interaction.shape[0];
    json_decref(cores);
    array_free(&boxes);
    array_free(&map);
    array_free(&interaction);
    return done;
}

static bool allocate(const struct plan *plan, struct supervised_row *row, struct error *error)
{
    size_t timed = plan->frames ? plan->frames : TIMED_FRAMES;
    const size_t frames[] = {LESSER(timed, PLAIN_FRAMES), LESSER(timed, SETTLING_FRAMES), timed};
    for (size_t i = 0; i < COUNT_OF(takes); i++) {
        row->schedule = schedule_make(plan->rate_hz ? plan->rate_hz : row->size->rate_hz,
                                      LESSER(plan->strips, row->size->side), frames[i]);
        row->schedule.readout_share = plan->readout_share;
        if (!take_allocate(&takes[i], schedule_total(&row->schedule), 0, error))
            return false;
        takes[i].schedule = row->schedule;
    }
    return true;
}

static bool play(struct take *take, const char *what, struct outcome *outcome, struct error *error)
{
    const struct schedule *schedule = &take->schedule;
    measure_progress("%s: %zu frames at %g Hz", what, schedule->frames, schedule->rate_hz);
    if (!harness_play(harness, take, error))
        return false;
    measure_latency(take, outcome);
    return true;
}

static json_t *ask_status(void)
{
    json_t *status = json_object();
    pthread_mutex_lock(&store.config_lock);
    supervisor_report(status, store.setup->config);
    pthread_mutex_unlock(&store.config_lock);
    return status;
}

static void compare_tasks(struct supervised_row *row, const json_t *before, json_t *after)
{
    const char *name;
    json_t *task;
    row->tasks = json_object();
    row->sky = json_incref(json_object_get(after, "sky"));
    json_object_foreach (json_object_get(after, "tasks"), name, task) {
        const json_t *earlier = json_object_get(json_object_get(before, "tasks"), name);
        double steps = json_member_number(task, "steps") - json_member_number(earlier, "steps");
        double changes =
            json_member_number(task, "changes") - json_member_number(earlier, "changes");
        double mean_s =
            (json_member_number(task, "worked_s") - json_member_number(earlier, "worked_s")) /
            steps;
        bool runs = strcmp(json_member_text(task, "state"), "running") == 0;
        row->round_s += steps > 0 ? mean_s : NAN;
        json_object_set_new(row->tasks, name,
                            json_pack("{sisisosO}", "steps", (int)steps, "changes", (int)changes,
                                      "step_s", json_from_number(mean_s), "last",
                                      json_object_get(task, runs ? "last" : "reason")));
    }
}

static bool measure(struct supervised_row *row, struct error *error)
{
    const struct change all = {"supervisor.tasks", .text = "all"};
    if (!play(&takes[0], "without tasks", &row->plain, error))
        return false;
    struct loop_status status;
    loop_status(store.loop, &status);
    if (!(status.light > 0))
        return error_runtime(error, "the benchmark's camera gave no light");
    double resident = machine_reset_peak() ? machine_resident_bytes() : NAN;
    if (!store_update(&store, &(struct update){&all, .count = 1}, &(struct loop_change){0},
                      error) ||
        !play(&takes[1], "the tasks settle", &row->supervised, error))
        return false;
    json_t *before = ask_status();
    bool done = play(&takes[2], "with all tasks", &row->supervised, error);
    json_t *after = ask_status();
    row->added_bytes = machine_resident_bytes() - resident;
    row->peak_added_bytes = machine_peak_bytes() - resident;
    compare_tasks(row, before, after);
    json_decref(before);
    json_decref(after);
    return done;
}

bool supervised_bench(const struct plan *plan, struct error *error)
{
    enum plan_engine engine = plan->engines.items[0];
    struct supervised_row row = {.size = &plan->sizes.items[0],
                                 .variant = {engine, plan->precisions.items[0],
                                             engine == PLAN_CPU ? plan->threads.items[0] : 1,
                                             LAW_INTEGRATOR}};
    machine_describe(&row.machine, plan_gpu(plan)); /* before it leaves the loop its cores */
    bool done = allocate(plan, &row, error) && start(plan, &row, error) && measure(&row, error);
    measure_progress("%s", "");
    if (done)
        supervised_print(plan, &row);
    supervisor_stop();
    store_close(&store);
    if (harness)
        harness_destroy(harness);
    setup_free(store.setup);
    sky_destroy(workload.sky);
    for (size_t i = 0; i < COUNT_OF(takes); i++)
        take_free(&takes[i]);
    json_decref(row.tasks);
    json_decref(row.sky);
    return done;
}
