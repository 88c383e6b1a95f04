#include "bench/take.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LAST_FRAMES (UNBROKEN_RUN + 2) /* enough for a sample under any law */

static float *allocate_times(size_t count)
{
    float *times = memory_zeroed(count, sizeof *times);
    for (size_t i = 0; times && i < count; i++)
        times[i] = NAN;
    return times;
}

bool take_allocate(struct take *take, size_t room, size_t actuators, struct error *error)
{
    *take = (struct take){
        .actuators = actuators,
        .latency_us = allocate_times(room),
        .ingest_us = allocate_times(room),
        .product_us = allocate_times(room),
        .command_us = allocate_times(room),
        .interval_us = allocate_times(room),
        .generations = memory_zeroed(room, sizeof(uint64_t)),
    };
    return (take->latency_us && take->ingest_us && take->product_us && take->command_us &&
            take->interval_us && take->generations &&
            samples_allocate(&take->samples, actuators)) ||
           error_no_memory(error);
}

void take_free(struct take *take)
{
    free(take->latency_us);
    free(take->ingest_us);
    free(take->product_us);
    free(take->command_us);
    free(take->interval_us);
    free(take->generations);
    samples_free(&take->samples);
}

size_t take_catch_up(const struct take *take, size_t frame, int64_t now_ns)
{
    size_t latest = schedule_catch_up(&take->schedule, frame, now_ns);
    size_t unskipped = GREATER(frame, schedule_total(&take->schedule) - LAST_FRAMES);
    return take->sampled ? latest : LESSER(latest, unskipped);
}

bool take_frame_waits(const struct take *take, size_t frame)
{
    return !take->sampled && frame + LAST_FRAMES > schedule_total(&take->schedule);
}

void take_complete_samples(struct take *take)
{
    struct samples *samples = &take->samples;
    for (int i = 0; i < samples->count; i++)
        samples->generations[i] = take->generations[samples->frames[i] - take->first_number];
}

size_t take_count_changes(const struct take *take)
{
    size_t changes = 0;
    uint64_t before = 0;
    for (size_t frame = 0; frame < schedule_total(&take->schedule); frame++) {
        uint64_t generation = take->generations[frame];
        changes += frame >= take->schedule.warm_up && before && generation > before;
        before = GREATER(before, generation);
    }
    return changes;
}

/* Samples are spread evenly over the timed frames, or over all if those are too few. One whose
 * frame was skipped falls on the next frame that was not. */
static bool sample_is_due(const struct take *take, size_t frame)
{
    size_t total = schedule_total(&take->schedule), next = take->samples.count;
    size_t span = LESSER(total, GREATER(take->schedule.frames, (size_t)SAMPLES_MAX));
    return next < SAMPLES_MAX && frame >= total - span + next * span / SAMPLES_MAX;
}

/* Keeps a command as the one before the next sample, which may yet move on by a frame. */
static void keep_as_before(struct take *take, size_t frame, const float *command)
{
    size_t at = take->samples.count * take->actuators, bytes = take->actuators * sizeof *command;
    bool further = take->looks_further_back, has_earlier = further && take->last_kept;
    if (has_earlier)
        memcpy(take->samples.earlier + at, take->last_kept, bytes);
    take->last_kept = memcpy(take->samples.before + at, command, bytes);
    take->has_before =
        sample_is_due(take, frame + 1) && (!further || (has_earlier && take->run >= UNBROKEN_RUN));
}

static void note_sample(struct take *take, size_t frame, const float *command)
{
    struct samples *samples = &take->samples;
    if (take->has_before) {
        memcpy(samples->commands + samples->count * take->actuators, command,
               take->actuators * sizeof *command);
        samples->frames[samples->count++] = take->first_number + frame;
        atomic_store_explicit(&take->sampled, true, memory_order_relaxed);
    }
    take->run = frame == take->next_frame ? take->run + 1 : 1;
    take->next_frame = frame + 1;
    take->has_before = false;
    if (sample_is_due(take, frame + 1 + take->looks_further_back))
        keep_as_before(take, frame, command);
    else
        take->last_kept = NULL;
}

void take_note_command(struct take *take, uint64_t number, const float *command, int64_t now_ns)
{
    size_t frame = number - take->first_number;
    if (frame >= schedule_total(&take->schedule))
        return;
    take->latency_us[frame] =
        (float)(now_ns - schedule_last_pixel_ns(&take->schedule, frame)) / NS_PER_US;
    note_sample(take, frame, command);
}

void take_note_record(struct take *take, const struct telemetry_record *record,
                      int64_t previous_pixel_ns)
{
    size_t frame = record->frame - take->first_number;
    if (frame >= schedule_total(&take->schedule))
        return;
    take->ingest_us[frame] = record->ingest_us;
    take->product_us[frame] = record->product_us;
    take->command_us[frame] = record->latency_us;
    take->interval_us[frame] = (float)(record->pixel_ns - previous_pixel_ns) / NS_PER_US;
    take->generations[frame] = record->generation;
    take->clipped_frames += record->clipped > 0;
}
