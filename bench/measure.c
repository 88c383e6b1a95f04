#include "bench/measure.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/log.h"
#include "base/memory.h"
#include "bench/harness.h"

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
    struct take trial, takes[READOUTS];
    struct harness *harness;
    double resident_before; /* NaN if the peak would include earlier work */
    double rate_hz;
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

static struct loop_spec choose_spec(const struct run *run)
{
    const struct cores *cores = &run->plan->cores;
    struct variant variant = run->common.variant;
    struct loop_spec spec = run->workload->spec;
    int threads = CORE_FIRST_WORKER + variant.threads - 1;
    spec.engine.name = plan_engine_names[variant.engine];
    spec.engine.precision = variant.precision;
    spec.engine.device = run->plan->device;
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

/* The takes come first, so that their memory is not counted as the loop's. */
static bool start(struct run *run, struct error *error)
{
    const struct plan *plan = run->plan;
    size_t actuators = workload_actuators(run->workload);
    if (!take_allocate(&run->trial, TRIAL_FRAMES, 0, error))
        return false;
    for (int i = 0; i < plan->readouts.count; i++)
        if (!take_allocate(&run->takes[i], schedule_room(run->rate_hz, plan->frames), actuators,
                           error))
            return false;
    run->resident_before = machine_reset_peak() ? machine_resident_bytes() : NAN;
    struct loop_spec spec = choose_spec(run);
    run->harness = harness_create(run->workload, &spec, error);
    if (!run->harness)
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
    if (!run->plan->rate_hz)
        run->rate_hz = schedule_rate_for(run->rate_hz, stats_median(intervals_us, count));
    return true;
}

static bool play_row(struct run *run, int index, struct row *row, struct error *error)
{
    const struct plan *plan = run->plan;
    struct take *take = &run->takes[index];
    *row = run->common;
    row->readout = plan->readouts.items[index];
    int strips = LESSER(plan->strips, run->workload->spec.engine.height);
    take->schedule =
        schedule_make(run->rate_hz, row->readout == READOUT_WHOLE ? 1 : strips, plan->frames);
    measure_progress("%s, %s, %s: %zu frames at %g Hz, %.0f s", run->workload->name,
                     variant_label(row->variant).text, readout_names[row->readout],
                     take->schedule.frames, run->rate_hz,
                     schedule_total(&take->schedule) / run->rate_hz);
    double resident = machine_resident_bytes();
    if (!harness_play(run->harness, take, error))
        return false;
    row->host_growth_bytes = machine_resident_bytes() - resident;
    row->host_peak_bytes = machine_peak_bytes() - run->resident_before;
    return true;
}

static bool judge_row(struct run *run, struct take *take, struct row *row, struct error *error)
{
    size_t first = take->schedule.warm_up, frames = take->schedule.frames;
    row->schedule = take->schedule;
    row->missed = stats_missed(take->latency_us + first, frames, 1e6 / take->schedule.rate_hz);
    stats_gather(&row->latency, take->latency_us + first, frames);
    row->ingest_us = stats_median(take->ingest_us + first, frames);
    row->product_us = stats_median(take->product_us + first, frames);
    row->command_us = stats_median(take->command_us + first, frames);
    row->checked = take->samples.count;
    return verify_samples(run->workload, &take->samples, &run->plan->all_cores, &row->verdict,
                          error);
}

bool measure_loop(const struct plan *plan, const struct workload *workload, struct variant variant,
                  struct section *section, struct error *error)
{
    struct run run = {
        .plan = plan,
        .workload = workload,
        .common = {.variant = variant,
                   .matrix_bytes = (double)workload_matrix_bytes(workload, variant.precision)},
        .rate_hz = plan->rate_hz ? plan->rate_hz : workload->rate_hz};
    struct row *rows = &section->rows[section->row_count];
    measure_progress("%s, %s: finding the highest rate", workload->name,
                     variant_label(variant).text);
    bool done = start(&run, error) && find_rate(&run, error);
    for (int i = 0; done && i < plan->readouts.count; i++)
        done = play_row(&run, i, &rows[i], error);
    if (run.harness)
        harness_destroy(run.harness);
    measure_progress("%s, %s: checking in float64", workload->name, variant_label(variant).text);
    for (int i = 0; i < plan->readouts.count; i++) {
        done = done && judge_row(&run, &run.takes[i], &rows[i], error);
        take_free(&run.takes[i]);
    }
    take_free(&run.trial);
    section->row_count += done ? plan->readouts.count : 0;
    return done || error_prefix(error, "%s, %s: ", workload->name, variant_label(variant).text);
}
