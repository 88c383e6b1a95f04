#include "bench/measure.h"

#include "ao/linalg/solver.h"
#include "base/core/common.h"
#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "bench/harness.h"
#include "bench/laws.h"
#include "bench/mock_service.h"
#include "bench/solving.h"
#include "bench/swapper.h"

#include <cblas.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define TRIAL_NS (200 * NS_PER_MS)
#define TRIAL_FRAMES 20000 /* at most */

/* One variant's loop, from its creation to its end. */
struct run {
    const struct plan *plan;
    const struct workload *workload;
    struct row common; /* what the readouts share */
    const struct neighbour *neighbour;
    struct take trial, takes[READOUTS][LOADS];
    struct samples edges[READOUTS]; /* of the swaps */
    struct harness *harness;
    double resident_before; /* NaN if the peak would include earlier work */
    double rate_hz;         /* before it is lowered */
    double whole_frame_us;
};

void measure_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    va_list arguments;
    va_start(arguments, format);
    fputs("\r\033[K", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

struct loop_spec measure_loop_spec(const struct plan *plan, const struct workload *workload,
                                   struct variant variant)
{
    const struct cores *cores = &plan->cores;
    struct loop_spec spec = workload->spec;
    int threads = CORE_FIRST_WORKER + variant.threads - 1;
    spec.engine.name = plan_engine_names[variant.engine];
    spec.engine.precision = variant.precision;
    spec.engine.device = plan->device;
    spec.engine.max_kernel_ns = plan_max_kernel_ns(plan);
    if (variant.engine == PLAN_CPU)
        spec.engine.solver = ENGINE_SOLVER_LAPACK;
    else if (plan->loads[LOAD_SOLVES])
        spec.engine.solver = ENGINE_SOLVER_CUDA;
    spec.engine.worker_count = variant.threads - 1;
    spec.ingest = cores_wish(cores, CORE_INGEST, threads);
    spec.output = cores_wish(cores, CORE_OUTPUT, threads);
    for (int i = 0; i < spec.engine.worker_count; i++)
        spec.engine.workers[i] = cores_wish(cores, CORE_FIRST_WORKER + i, threads);
    return spec;
}

static void describe_loop(struct row *row, struct loop *loop)
{
    const struct engine_info *engine = loop_engine(loop);
    struct loop_status status;
    loop_status(loop, &status);
    row->threads[CORE_INGEST] = status.ingest;
    row->threads[CORE_OUTPUT] = status.output;
    row->thread_count = CORE_FIRST_WORKER;
    for (int i = 0; i < engine->worker_count; i++)
        row->threads[row->thread_count++] = engine->workers[i];
    row->device_bytes = (double)engine->device_bytes;
    memcpy(row->device, engine->device, sizeof row->device);
}

/* 0 for the schedule's default. */
static size_t frames_wanted(const struct plan *plan, double rate_hz)
{
    int seconds = plan->loads[LOAD_SOLVES]      ? SOLVING_SECONDS
                  : plan->loads[LOAD_NEIGHBOUR] ? NEIGHBOUR_SECONDS
                                                : 0;
    if (plan->frames || !seconds)
        return plan->frames;
    return GREATER((size_t)(seconds * rate_hz), schedule_make(rate_hz, 1, 0).frames);
}

static bool allocate_takes(struct run *run, struct error *error)
{
    const struct plan *plan = run->plan;
    size_t actuators = workload_actuators(run->workload);
    size_t room = schedule_room(run->rate_hz, frames_wanted(plan, run->rate_hz));
    for (int i = 0; i < plan->readouts.count; i++) {
        for (int load = 0; load < LOADS; load++)
            if (plan->loads[load] && !take_allocate(&run->takes[i][load], room, actuators, error))
                return false;
        if (plan->loads[LOAD_SWAPS] && !samples_allocate(&run->edges[i], actuators))
            return error_no_memory(error);
    }
    return take_allocate(&run->trial, TRIAL_FRAMES, 0, error);
}

static void free_takes(struct run *run)
{
    for (int i = 0; i < READOUTS; i++) {
        for (int load = 0; load < LOADS; load++)
            take_free(&run->takes[i][load]);
        samples_free(&run->edges[i]);
    }
    take_free(&run->trial);
}

/* The takes and the solver come first, so that their memory is not counted as the loop's. The
 * engine tells of a solver that does not start. */
static bool start(struct run *run, struct error *error)
{
    const struct plan *plan = run->plan;
    if (!allocate_takes(run, error))
        return false;
    struct loop_spec spec = measure_loop_spec(plan, run->workload, run->common.variant);
    solver_in_use = &solver_lapack; /* whatever an earlier row had */
    if (engine_wants_solver(&spec.engine))
        engine_start_solver(plan->device, &(struct error){0});
    run->resident_before = machine_reset_peak() ? machine_resident_bytes() : NAN;
    bool watched = plan->loads[LOAD_CLIENTS];
    if (watched && !mock_service_prepare(&spec, error))
        return false;
    if (spec.law.modes || spec.law.interaction) /* to fold the matrix; the threads are asleep again
                                                   before the trial ends */
        openblas_set_num_threads(plan->all_cores.count);
    run->harness = harness_create(run->workload, &spec, error);
    openblas_set_num_threads(1);
    if (!run->harness ||
        (watched && !mock_service_open(run->workload, harness_loop(run->harness), error)))
        return false;
    describe_loop(&run->common, harness_loop(run->harness));
    int refusal = plan->lock_memory ? memory_lock() : 0;
    if (refusal)
        log_warning("the memory was not locked (%s); raise `ulimit -l`", strerror(refusal));
    return true;
}

/* The first quarter of the trial is its warm-up. The rate to use goes by the median, which a stall
 * does not move; the rate sustained goes by the mean, in which it counts. */
static bool find_rate(struct run *run, struct error *error)
{
    struct take *trial = &run->trial;
    trial->schedule = (struct schedule){.strips = 1, .frames = TRIAL_FRAMES};
    trial->lockstep_ns = TRIAL_NS;
    if (!harness_play(run->harness, trial, error))
        return false;
    float *intervals_us = trial->interval_us + trial->schedule.frames / 4;
    size_t count = trial->schedule.frames - trial->schedule.frames / 4;
    double total_us = 0;
    for (size_t i = 0; i < count; i++)
        total_us += intervals_us[i];
    run->common.max_rate_hz = 1e6 * count / total_us;
    run->whole_frame_us = stats_median(intervals_us, count);
    return true;
}

/* A GPU's time for a whole frame is mostly not arithmetic, so it says little about strips. */
static void plan_row(const struct run *run, int index, struct row *row)
{
    const struct plan *plan = run->plan;
    *row = run->common;
    row->readout = plan->readouts.items[index];
    bool streamed = row->readout == READOUT_STREAMED;
    double rate_hz = plan->rate_hz ? plan->rate_hz
                                   : schedule_rate_for(run->rate_hz, run->whole_frame_us,
                                                       streamed && row->variant.engine == PLAN_CPU
                                                           ? plan->readout_share
                                                           : 1);
    int strips = streamed ? LESSER(plan->strips, run->workload->raw_height) : 1;
    row->schedule = schedule_make(rate_hz, strips, frames_wanted(plan, rate_hz));
    row->schedule.readout_share = plan->readout_share;
}

static bool play(struct run *run, int index, enum load load, const struct row *row,
                 struct error *error)
{
    struct take *take = &run->takes[index][load];
    take->schedule = row->schedule;
    take->looks_further_back = laws_look_further_back(run->workload);
    measure_progress("%s, %s, %s%s: %zu frames at %g Hz, %.0f s", run->workload->name,
                     variant_label(row->variant).text, readout_names[row->readout],
                     load_phrases[load], take->schedule.frames, take->schedule.rate_hz,
                     schedule_total(&take->schedule) / take->schedule.rate_hz);
    return harness_play(run->harness, take, error);
}

static bool play_plain(struct run *run, int index, struct row *row, struct error *error)
{
    plan_row(run, index, row);
    double resident = machine_resident_bytes();
    if (!play(run, index, LOAD_NONE, row, error))
        return false;
    row->host_growth_bytes = machine_resident_bytes() - resident;
    row->host_peak_bytes = machine_peak_bytes() - run->resident_before;
    return true;
}

/* On the next core of the list if that is free, and otherwise where the main thread may run. */
static bool play_swapping(struct run *run, int index, struct row *row, struct error *error)
{
    struct thread_wish next = cores_wish(&run->plan->cores, row->thread_count, row->thread_count);
    struct thread_wish wish = {.core = next.shared ? THREAD_ANY_CORE : next.core};
    struct swapper swapper;
    bool played = swapper_start(&swapper, run->workload, harness_loop(run->harness), wish,
                                &run->edges[index], error) &&
                  play(run, index, LOAD_SWAPS, row, error);
    return swapper_stop(&swapper, error) && played;
}

static bool play_sharing(struct run *run, int index, struct row *row, struct error *error)
{
    return neighbour_begin(run->neighbour, error) && play(run, index, LOAD_NEIGHBOUR, row, error) &&
           neighbour_end(run->neighbour, &row->neighbour, error);
}

static bool play_watched(struct run *run, int index, struct row *row, struct error *error)
{
    struct clients clients;
    bool played = clients_start(&clients, error) && play(run, index, LOAD_CLIENTS, row, error);
    return clients_stop(&clients, &row->clients, played ? error : &(struct error){0}) && played;
}

static bool play_solving(struct run *run, int index, struct row *row, struct error *error)
{
    struct solving solving;
    bool played =
        solving_start(&solving, run->workload, error) && play(run, index, LOAD_SOLVES, row, error);
    return solving_stop(&solving, &row->solved, error) && played;
}

/* Every row is played plain first, so that no peak of memory includes the swaps' second matrix. */
static bool play_rows(struct run *run, struct row *rows, struct error *error)
{
    static bool (*const players[LOADS])(struct run *, int, struct row *,
                                        struct error *) = {[LOAD_NONE] = play_plain,
                                                           [LOAD_SWAPS] = play_swapping,
                                                           [LOAD_NEIGHBOUR] = play_sharing,
                                                           [LOAD_CLIENTS] = play_watched,
                                                           [LOAD_SOLVES] = play_solving};
    for (int load = 0; load < LOADS; load++)
        for (int i = 0; run->plan->loads[load] && i < run->plan->readouts.count; i++)
            if (!players[load](run, i, &rows[i], error))
                return false;
    return true;
}

void measure_latency(struct take *take, struct outcome *outcome)
{
    size_t first = take->schedule.warm_up, frames = take->schedule.frames;
    outcome->missed = stats_missed(take->latency_us + first, frames, 1e6 / take->schedule.rate_hz);
    stats_gather(&outcome->latency, take->latency_us + first, frames);
}

static bool measure_outcome(const struct plan *plan, const struct workload *workload,
                            struct take *take, struct outcome *outcome, struct error *error)
{
    measure_latency(take, outcome);
    outcome->checked = take->samples.count;
    return verify_samples(workload, &take->samples, &plan->all_cores, &outcome->verdict, error);
}

bool measure_and_check(const struct plan *plan, const struct workload *workload, struct take *take,
                       enum engine_precision precision, struct outcome *outcome,
                       struct error *error)
{
    for (int i = 0; i < take->samples.count; i++)
        take->samples.generations[i] = 1;
    return measure_outcome(plan, workload, take, outcome, error) &&
           verify_check(outcome->verdict, precision, error);
}

static double worse_error(double a, double b)
{
    return isnan(a) || a > b ? a : b;
}

static bool judge_swaps(struct run *run, int index, struct row *row, struct error *error)
{
    const struct samples *edges = &run->edges[index];
    row->swaps = take_count_changes(&run->takes[index][LOAD_SWAPS]);
    struct verdict *all = &row->under[LOAD_SWAPS].verdict, at_edges = *all;
    if (edges->count &&
        !verify_samples(run->workload, edges, &run->plan->all_cores, &at_edges, error))
        return false;
    all->error = worse_error(all->error, at_edges.error);
    all->steady_error = worse_error(all->steady_error, at_edges.steady_error);
    return true;
}

static bool judge_row(struct run *run, int index, struct row *row, struct error *error)
{
    struct take *takes = run->takes[index], *plain = &takes[LOAD_NONE];
    size_t first = row->schedule.warm_up, frames = row->schedule.frames;
    row->ingest_us = stats_median(plain->ingest_us + first, frames);
    row->product_us = stats_median(plain->product_us + first, frames);
    row->command_us = stats_median(plain->command_us + first, frames);
    for (int load = 0; load < LOADS; load++)
        if (run->plan->loads[load] &&
            !measure_outcome(run->plan, run->workload, &takes[load], &row->under[load], error))
            return false;
    return !run->plan->loads[LOAD_SWAPS] || judge_swaps(run, index, row, error);
}

bool measure_loop(const struct plan *plan, const struct workload *workload, struct variant variant,
                  const struct neighbour *neighbour, struct section *section, struct error *error)
{
    bool bounded = variant.engine == PLAN_CUDA && plan->max_kernel_ms;
    struct run run = {
        .plan = plan,
        .workload = workload,
        .common = {.variant = variant,
                   .max_kernel_ms = bounded ? plan->max_kernel_ms : NAN,
                   .matrix_bytes = (double)workload_matrix_bytes(workload, variant.precision)},
        .neighbour = neighbour,
        .rate_hz = plan->rate_hz ? plan->rate_hz : workload->rate_hz};
    struct row *rows = &section->rows[section->row_count];
    measure_progress("%s, %s: finding the highest rate", workload->name,
                     variant_label(variant).text);
    bool done = start(&run, error) && find_rate(&run, error) && play_rows(&run, rows, error);
    mock_service_close();
    if (run.harness)
        harness_destroy(run.harness);
    measure_progress("%s, %s: checking in float64", workload->name, variant_label(variant).text);
    for (int i = 0; done && i < plan->readouts.count; i++)
        done = judge_row(&run, i, &rows[i], error);
    free_takes(&run);
    section->row_count += done ? plan->readouts.count : 0;
    return done || error_prefix(error, "%s, %s: ", workload->name, variant_label(variant).text);
}

bool measure_neighbour(const struct neighbour *neighbour, struct stats *times, struct error *error)
{
    measure_progress("the neighbour alone");
    if (!neighbour_begin(neighbour, error))
        return false;
    clock_sleep_until(clock_now_ns() + NEIGHBOUR_SECONDS * NS_PER_S);
    return neighbour_end(neighbour, times, error);
}
