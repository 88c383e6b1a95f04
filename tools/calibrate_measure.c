/* Averages of frames that were taken while the mirror stood still. */
#include "base/clock.h"
#include "tools/calibrate.h"

#include <stdlib.h>
#include <string.h>

struct measurement {
    struct calibration *run;
    struct average *average;
    size_t count;  /* of tallies */
    float *pixels; /* room for a frame, or NULL to average slopes */
    int frames;
    bool show_progress;
};

static const struct telemetry_record *next_record(const struct measurement *job,
                                                  struct error *error)
{
    const struct telemetry_record *record = feed_next(job->run->feed, job->pixels, error);
    if (!record || (record->state <= STATE_FAULT && job->run->states & STATE_BIT(record->state)))
        return record;
    error_runtime(error, "the state changed to %s during the measurement, so nothing was saved",
                  state_name(record->state));
    return NULL;
}

static void add_frame(const struct measurement *job, const float *slopes)
{
    struct tally *tallies = job->average->tallies;
    if (job->pixels) {
        for (size_t i = 0; i < job->count; i++)
            tally_add(&tallies[i], job->pixels[i]);
        return;
    }
    for (size_t x = 0, y = job->count / 2; y < job->count; x++, y++) {
        if (slopes[x] == 0 && slopes[y] == 0)
            continue;
        tally_add(&tallies[x], slopes[x]);
        tally_add(&tallies[y], slopes[y]);
    }
}

/* A ramp moves at every frame, so a command that repeats has arrived, or has met a limit. */
static bool accumulate(const struct measurement *job, struct error *error)
{
    struct ring_geometry size = job->run->size;
    size_t command_bytes = size.actuators * sizeof(float);
    int64_t moved_ns = 0;
    for (int taken = 0, first = true; taken < job->frames; first = false) {
        const struct telemetry_record *record = next_record(job, error);
        if (!record)
            return false;
        const float *command = record->values + size.slopes;
        if (first || memcmp(command, job->average->command, command_bytes) != 0) {
            memcpy(job->average->command, command, command_bytes);
            memset(job->average->tallies, 0, job->count * sizeof(struct tally));
            moved_ns = record->pixel_ns + (int64_t)(record->latency_us * NS_PER_US);
            taken = -job->run->options.settle;
        } else if (record->pixel_ns > moved_ns && ++taken > 0) { /* not one that lay waiting */
            add_frame(job, record->values);
            if (job->show_progress)
                calibrate_progress(job->run, (double)taken / job->frames);
        }
    }
    return true;
}

static bool measure(const struct measurement *job, struct error *error)
{
    struct average *average = job->average;
    average->tallies = calloc(job->count, sizeof *average->tallies);
    average->command = calloc(job->run->size.actuators + 1, sizeof(float)); /* there may be none */
    return average->tallies && average->command ? accumulate(job, error) : error_no_memory(error);
}

bool calibrate_average_slopes(struct calibration *run, int frames, bool show_progress,
                              struct average *average, struct error *error)
{
    struct measurement job = {run, average, run->size.slopes, NULL, frames, show_progress};
    return measure(&job, error);
}

bool calibrate_average_pixels(struct calibration *run, int frames, bool show_progress,
                              struct average *average, struct error *error)
{
    size_t count = (size_t)run->size.width * run->size.height;
    float *pixels = calloc(count, sizeof *pixels);
    struct measurement job = {run, average, count, pixels, frames, show_progress};
    bool done = pixels ? measure(&job, error) : error_no_memory(error);
    free(pixels);
    return done;
}

void calibrate_free_average(struct average *average)
{
    free(average->tallies);
    free(average->command);
    *average = (struct average){0};
}
