/* The CPU engine's baseline: OpenBLAS's product alone, with every advantage. It has no pixels, law
 * or guard, and is timed from call to return, so that a late start does not count against it. */
#include "bench/measure.h"

#include "base/core/common.h"
#include "base/core/random.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/pace.h"

#include <cblas.h>
#include <stdlib.h>

#define TRIAL_NS (100 * NS_PER_MS)
#define FEWEST_IN_TRIAL 5
#define MOST_IN_TRIAL 200

struct product {
    const struct workload *workload;
    bool transposed;
    size_t stride; /* whole cache lines */
    float *matrix, *slopes, *result;
    struct schedule schedule;
    float *times_us;
};

static void lay_out(struct product *product, bool transposed)
{
    size_t slopes = workload_slopes(product->workload),
           actuators = workload_actuators(product->workload);
    product->transposed = transposed;
    product->stride = ROUND_UP(transposed ? actuators : slopes, CACHE_LINE / sizeof(float));
    cblas_somatcopy(CblasRowMajor, transposed ? CblasTrans : CblasNoTrans, actuators, slopes, 1,
                    product->workload->spec.matrix, slopes, product->matrix, product->stride);
}

static float time_product(struct product *product, uint64_t frame, int64_t moment_ns)
{
    size_t slopes = workload_slopes(product->workload),
           actuators = workload_actuators(product->workload);
    struct random random = {frame << 32};
    for (size_t i = 0; i < slopes; i++)
        product->slopes[i] = (float)random_uniform(&random, -1, 1);
    pace_idle(moment_ns, true);
    int64_t start_ns = clock_now_ns();
    cblas_sgemv(product->transposed ? CblasColMajor : CblasRowMajor, CblasNoTrans, actuators,
                slopes, 1, product->matrix, product->stride, product->slopes, 1, 0, product->result,
                1);
    return (float)(clock_now_ns() - start_ns) / NS_PER_US;
}

static double try_layout(struct product *product, bool transposed)
{
    lay_out(product, transposed);
    float times_us[MOST_IN_TRIAL];
    size_t count = 0;
    struct schedule schedule = product->schedule;
    schedule.start_ns = clock_now_ns();
    for (; count < FEWEST_IN_TRIAL ||
           (count < MOST_IN_TRIAL && clock_now_ns() < schedule.start_ns + TRIAL_NS);
         count++)
        times_us[count] = time_product(product, count, schedule_last_pixel_ns(&schedule, count));
    return stats_median(times_us, count);
}

static void run_products(void *argument)
{
    struct product *product = argument;
    double by_rows_us = try_layout(product, false);
    if (by_rows_us < try_layout(product, true))
        lay_out(product, false);
    struct schedule *schedule = &product->schedule;
    schedule->start_ns = clock_now_ns();
    for (size_t i = 0; i < schedule_total(schedule); i++)
        product->times_us[i] = time_product(product, i, schedule_last_pixel_ns(schedule, i));
}

bool measure_sgemv(const struct plan *plan, const struct workload *workload, double rate_hz,
                   struct sgemv *sgemv, struct error *error)
{
    size_t slopes = workload_slopes(workload), actuators = workload_actuators(workload);
    size_t padding = CACHE_LINE / sizeof(float);
    struct product product = {
        .workload = workload,
        .matrix = memory_zeroed((slopes + padding) * (actuators + padding), sizeof(float)),
        .slopes = memory_zeroed(slopes, sizeof(float)),
        .result = memory_zeroed(actuators, sizeof(float)),
        .schedule = schedule_make(rate_hz, 1, plan->frames),
        .times_us = memory_zeroed(schedule_room(rate_hz, plan->frames), sizeof(float))};
    measure_progress("%s, sgemv: %zu frames at %g Hz", workload->name, product.schedule.frames,
                     rate_hz);
    struct thread_wish wish = cores_wish(&plan->cores, CORE_OUTPUT, 0);
    bool done = ((product.matrix && product.slopes && product.result && product.times_us) ||
                 error_no_memory(error)) &&
                cores_run_one(wish, run_products, &product, error);
    if (done)
        stats_gather(&sgemv->time, product.times_us + product.schedule.warm_up,
                     product.schedule.frames);
    sgemv->rate_hz = rate_hz;
    sgemv->layout = product.transposed ? "column-major" : "row-major";
    free(product.matrix);
    free(product.slopes);
    free(product.result);
    free(product.times_us);
    return done;
}
