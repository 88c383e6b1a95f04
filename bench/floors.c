/* What this machine allows at best, with no arithmetic. */
#include "bench/measure.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/pace.h"

#include <math.h>
#include <stdlib.h>

#define APPOINTMENTS 50000
#define APPOINTMENT_NS (10 * NS_PER_US)
#define READING_NS (100 * NS_PER_MS)
#define FEWEST_READINGS 3
#define MOST_READINGS 4096
#define STREAMS 4 /* read side by side, as one leaves a core's prefetchers part idle */
#define LANES 16
#define ECHOES 501 /* for a median */
#define MOST_ECHOES 100000
#define LONGEST_ECHOING_NS (10 * NS_PER_S)

/* The schedule is absolute, so a stall counts for every moment that it covers, as it does for a
 * frame. */
static void keep_appointments(void *argument)
{
    float *late_us = argument;
    int64_t moment_ns = clock_now_ns();
    for (int i = 0; i < APPOINTMENTS; i++) {
        pace_idle(moment_ns += APPOINTMENT_NS, true);
        late_us[i] = (float)(clock_now_ns() - moment_ns) / NS_PER_US;
    }
}

bool measure_jitter(const struct plan *plan, struct stats *jitter, struct error *error)
{
    measure_progress("the host's jitter");
    float *late_us = memory_zeroed(APPOINTMENTS, sizeof *late_us);
    struct thread_wish wish = cores_wish(&plan->cores, CORE_OUTPUT, 0);
    bool done = (late_us || error_no_memory(error)) &&
                cores_run_one(wish, keep_appointments, late_us, error);
    if (done)
        stats_gather(jitter, late_us, APPOINTMENTS);
    free(late_us);
    return done;
}

/* Adds up STREAMS stretches of `length` values, a multiple of LANES. */
VECTORISED static float read_through(const float *values, size_t length)
{
    float sums[LANES] = {0}, total = 0;
    for (const float *at = values; at < values + length; at += LANES)
#pragma GCC unroll 1
        for (int i = 0; i < LANES; i++)
            sums[i] += (at[i] + at[length + i]) + (at[2 * length + i] + at[3 * length + i]);
    for (int i = 0; i < LANES; i++)
        total += sums[i];
    return total;
}

struct reading {
    const struct workload *workload;
    double gb_per_s[CORES_MAX];
};

/* Each thread reads its share of the matrix itself, so that caches help as they help an engine. */
static void read_share(void *argument, int part, int parts)
{
    struct reading *reading = argument;
    size_t count = workload_slopes(reading->workload) * workload_actuators(reading->workload);
    size_t length = count / parts / STREAMS / LANES * LANES, passes = 0;
    const float *share = reading->workload->spec.matrix + part * length * STREAMS;
    float times_us[MOST_READINGS];
    for (int64_t now_ns = clock_now_ns(), end_ns = now_ns + READING_NS;
         passes < FEWEST_READINGS || (passes < MOST_READINGS && now_ns < end_ns); passes++) {
        int64_t start_ns = now_ns;
        volatile float sum = read_through(share, length);
        (void)sum;
        now_ns = clock_now_ns();
        times_us[passes] = (float)(now_ns - start_ns) / NS_PER_US;
    }
    double bytes = (double)(length * STREAMS * sizeof(float));
    reading->gb_per_s[part] = length ? bytes / stats_median(times_us, passes) / 1e3 : NAN;
}

bool measure_cpu_floors(const struct plan *plan, const struct workload *workload,
                        struct section *section, struct error *error)
{
    measure_progress("%s: the CPU's floor", workload->name);
    for (int i = 0; i < plan->threads.count; i++) {
        int threads = LESSER(plan->threads.items[i], plan->cores.count);
        struct thread_wish wishes[CORES_MAX];
        for (int thread = 0; thread < threads; thread++)
            wishes[thread] = cores_wish(&plan->cores, CORE_OUTPUT + thread, 0);
        struct reading reading = {.workload = workload};
        if (!cores_run(wishes, threads, read_share, &reading, error))
            return false;
        for (int thread = 0; thread < threads; thread++)
            section->cpu_gb_per_s[i] += reading.gb_per_s[thread];
    }
    return true;
}

struct probe {
    int device;
    struct engine_echoes doorbell, frame, strip;
    struct gpu_floors *floors;
    struct error *error;
    bool done;
};

static bool time_echoes(const struct probe *probe, struct engine_echoes echoes, struct stats *stats)
{
    echoes.times_us = memory_zeroed(echoes.count, sizeof *echoes.times_us);
    bool done = (echoes.times_us || error_no_memory(probe->error)) &&
                engine_time_echoes(probe->device, &echoes, probe->error);
    if (done)
        stats_gather(stats, echoes.times_us, echoes.count);
    free(echoes.times_us);
    return done;
}

static void probe_gpu(void *argument)
{
    struct probe *probe = argument;
    struct gpu_floors *floors = probe->floors;
    probe->done = engine_measure_bandwidth(probe->device, &floors->gb_per_s, probe->error) &&
                  time_echoes(probe, probe->doorbell, &floors->doorbell) &&
                  time_echoes(probe, probe->frame, &floors->frame) &&
                  time_echoes(probe, probe->strip, &floors->strip);
}

/* The strip goes as often as a row has frames, and as far apart if that does not take too long,
 * so that its tail can stand beside the row's. */
bool measure_gpu_floors(const struct plan *plan, const struct workload *workload,
                        struct gpu_floors *floors, struct error *error)
{
    measure_progress("%s: the GPU's floors", workload->name);
    const struct engine_spec *engine = &workload->spec.engine;
    size_t row_bytes = engine->width * sizeof(uint16_t), out = engine->actuators * sizeof(float);
    double rate_hz = plan->rate_hz ? plan->rate_hz : workload->rate_hz;
    size_t count = LESSER(schedule_make(rate_hz, 1, plan->frames).frames, MOST_ECHOES);
    count = GREATER(count, ECHOES);
    int64_t pause_ns = (int64_t)fmin(NS_PER_S / rate_hz, (double)LONGEST_ECHOING_NS / count);
    struct probe probe = {
        .device = plan->device,
        .doorbell.count = ECHOES,
        .frame = {row_bytes * engine->height, out, .count = ECHOES},
        .strip = {row_bytes * DIVIDE_UP(engine->height, plan->strips), out, pause_ns, count, NULL},
        .floors = floors,
        .error = error};
    struct thread_wish wish = cores_wish(&plan->cores, CORE_OUTPUT, 0);
    return cores_run_one(wish, probe_gpu, &probe, error) && probe.done;
}
