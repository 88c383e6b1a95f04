#include "bench/swapper.h"

#include "base/os/clock.h"
#include "base/os/memory.h"
#include "bench/laws.h"

#include <stdlib.h>
#include <string.h>

#define POLL_NS (100 * NS_PER_US)

static size_t record_bytes(const struct workload *workload)
{
    return telemetry_record_bytes(workload_slopes(workload), workload_actuators(workload));
}

/* Into the next sample's place in `commands`. */
static bool read_command(struct swapper *swapper, uint64_t index, float *commands)
{
    const struct workload *workload = swapper->workload;
    size_t actuators = workload_actuators(workload);
    if (ring_read(loop_records(swapper->loop), index, swapper->record, record_bytes(workload)) !=
        RING_OK)
        return false;
    memcpy(commands + swapper->edges->count * actuators,
           swapper->record->values + workload_slopes(workload), actuators * sizeof *commands);
    return true;
}

static bool read_earlier(struct swapper *swapper, uint64_t index)
{
    struct samples *edges = swapper->edges;
    if (!laws_look_further_back(swapper->workload))
        return true;
    if (index < UNBROKEN_RUN || !read_command(swapper, index - UNBROKEN_RUN, edges->earlier))
        return false;
    uint64_t first = swapper->record->frame;
    return read_command(swapper, index - 1, edges->earlier) &&
           swapper->record->frame == first + UNBROKEN_RUN - 1 &&
           read_command(swapper, index - 2, edges->earlier);
}

static void keep_frame(struct swapper *swapper, uint64_t index)
{
    struct samples *edges = swapper->edges;
    if (edges->count == SAMPLES_MAX)
        return;
    while (ring_count(loop_records(swapper->loop)) <= index && !atomic_load(&swapper->stopping))
        clock_sleep_until(clock_now_ns() + POLL_NS);
    if (index > 0 && read_earlier(swapper, index) &&
        read_command(swapper, index - 1, edges->before) &&
        read_command(swapper, index, edges->commands)) {
        edges->frames[edges->count] = swapper->record->frame;
        edges->generations[edges->count++] = swapper->record->generation;
    }
}

static bool swap_to(struct swapper *swapper, const float *matrix)
{
    struct loop_change change;
    if (!loop_set_law(swapper->loop, &swapper->workload->spec.law, matrix, NEW_MATRIX, &change,
                      &swapper->error))
        return false;
    if (change.record > 0)
        keep_frame(swapper, change.record - 1);
    keep_frame(swapper, change.record);
    return true;
}

static void keep_swapping(void *argument)
{
    struct swapper *swapper = argument;
    while (!swapper->failed && !atomic_load(&swapper->stopping))
        swapper->failed =
            !swap_to(swapper, swapper->other) || !swap_to(swapper, swapper->workload->spec.matrix);
}

bool swapper_start(struct swapper *swapper, const struct workload *workload, struct loop *loop,
                   struct thread_wish wish, struct samples *edges, struct error *error)
{
    size_t count = workload_actuators(workload) * workload_slopes(workload);
    *swapper = (struct swapper){.workload = workload,
                                .loop = loop,
                                .other = memory_zeroed(count, sizeof(float)),
                                .record = memory_zeroed(1, record_bytes(workload)),
                                .edges = edges};
    if (!swapper->other || !swapper->record)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        swapper->other[i] = OTHER_MATRIX_FACTOR * workload->spec.matrix[i];
    return thread_start(&swapper->thread, "swap", wish, keep_swapping, swapper, error);
}

bool swapper_stop(struct swapper *swapper, struct error *error)
{
    atomic_store(&swapper->stopping, true);
    thread_join(&swapper->thread);
    free(swapper->other);
    free(swapper->record);
    return !swapper->failed || error_runtime(error, "a swap failed: %s", swapper->error.text);
}
