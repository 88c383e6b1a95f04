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

/* The schedule is absolute, so a stall counts for every moment that it covers, as it does for a
 * frame. */
static void keep_appointments(void *argument, int part, int parts)
{
    (void)part;
    (void)parts;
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
                cores_run(&wish, 1, keep_appointments, late_us, error);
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
    size_t frame_bytes, strip_bytes, command_bytes;
    struct engine_floors frame, strip;
    struct error *error;
    bool done;
};

static void probe_gpu(void *argument, int part, int parts)
{
    (void)part;
    (void)parts;
    struct probe *probe = argument;
    probe->done = engine_measure_floors(probe->device, probe->frame_bytes, probe->command_bytes,
                                        &probe->frame, probe->error) &&
                  engine_measure_floors(probe->device, probe->strip_bytes, probe->command_bytes,
                                        &probe->strip, probe->error);
}

bool measure_gpu_floors(const struct plan *plan, const struct workload *workload,
                        struct gpu_floors *floors, struct error *error)
{
    measure_progress("%s: the GPU's floors", workload->name);
    const struct engine_spec *engine = &workload->spec.engine;
    size_t row_bytes = engine->width * sizeof(uint16_t);
    struct probe probe = {.device = plan->device,
                          .frame_bytes = row_bytes * engine->height,
                          .strip_bytes = row_bytes * DIVIDE_UP(engine->height, plan->strips),
                          .command_bytes = engine->actuators * sizeof(float),
                          .error = error};
    struct thread_wish wish = cores_wish(&plan->cores, CORE_OUTPUT, 0);
    if (!cores_run(&wish, 1, probe_gpu, &probe, error) || !probe.done)
        return false;
    *floors = (struct gpu_floors){probe.frame.doorbell_us, probe.frame.transfer_us,
                                  probe.strip.transfer_us, probe.frame.memory_gb_per_s};
    return true;
}
