/* Averages of frames that were taken while the mirror stood still. */
#include "tools/calibrate/measure.h"

#include "ao/estimate/slope_statistics.h"
#include "base/os/clock.h"

#include <stdlib.h>
#include <string.h>

#define UNKNOWN_DELAY_FRAMES 8

struct measurement {
    struct calibration *run;
    struct average *average;
    size_t count;  /* of statistics */
    float *pixels; /* room for a frame, or NULL to average slopes */
    int frames;
    bool show_progress;
};

static const struct telemetry_record *next_with_pixels(struct calibration *run, float *pixels,
                                                       struct error *error)
{
    for (;; telemetry_reader_catch_up(run->reader)) {
        const struct telemetry_record *record =
            telemetry_reader_next_record(run->reader, &run->record_index, error);
        if (!record || !pixels)
            return record;
        struct telemetry_pixels *frame =
            telemetry_reader_copy_pixels(run->reader, run->record_index);
        if (!frame)
            continue;
        pixels_to_float(pixels, frame->pixels, frame->format,
                        (size_t)run->size.width * run->size.height);
        free(frame);
        return record;
    }
}

const struct telemetry_record *calibrate_next_frame(struct calibration *run, float *pixels,
                                                    struct error *error)
{
    const struct telemetry_record *record = next_with_pixels(run, pixels, error);
    if (!record || (record->state <= STATE_FAULT && run->states & STATE_BIT(record->state)))
        return record;
    error_runtime(error, "the state changed to %s during the measurement, so nothing was saved",
                  state_name(record->state));
    return NULL;
}

static void add_frame(const struct measurement *job, const float *slopes, int frame)
{
    if (!job->pixels)
        slopes_add(&job->run->layout, slopes, job->average->stats, job->average->wanders, frame,
                   job->frames);
    for (size_t i = 0; job->pixels && i < job->count; i++)
        running_stats_add(&job->average->stats[i], job->pixels[i]);
}

static int frames_to_settle(const struct calibration *run)
{
    return run->lags.last ? run->lags.last - 1 : UNKNOWN_DELAY_FRAMES;
}

/* A poke may have ended already, while its frames are still to be read. */
static bool check_move(struct calibration *run, struct error *error)
{
    bool unpoked = calibrate_check_unpoked(run, error);
    telemetry_reader_catch_up(run->reader);
    return unpoked;
}

/* A ramp moves at every frame, so a command that repeats has arrived, or has met a limit. */
static bool accumulate(const struct measurement *job, struct error *error)
{
    struct ring_geometry size = job->run->size;
    size_t command_bytes = size.actuators * sizeof(float);
    int64_t moved_ns = 0;
    for (int taken = 0, first = true; taken < job->frames; first = false) {
        const struct telemetry_record *record = calibrate_next_frame(job->run, job->pixels, error);
        if (!record)
            return false;
        const float *command = record->values + size.slopes;
        if (first || memcmp(command, job->average->command, command_bytes) != 0) {
            memcpy(job->average->command, command, command_bytes);
            memset(job->average->stats, 0, job->count * sizeof(struct running_stats));
            memset(job->average->wanders, 0, size.slopes * sizeof(struct wander));
            moved_ns = record->pixel_ns + (int64_t)(record->latency_us * NS_PER_US);
            taken = -frames_to_settle(job->run);
            if (!first && !check_move(job->run, error))
                return false;
        } else if (record->pixel_ns > moved_ns && ++taken > 0) { /* not one that lay waiting */
            add_frame(job, record->values, taken - 1);
            if (job->show_progress)
                calibrate_progress(job->run, (double)taken / job->frames);
        }
    }
    return calibrate_check_unpoked(job->run, error);
}

static bool measure(const struct measurement *job, struct error *error)
{
    struct average *average = job->average;
    average->frames = job->frames;
    average->stats = calloc(job->count, sizeof *average->stats);
    average->command = calloc(job->run->size.actuators + 1, sizeof(float)); /* there may be none */
    average->wanders = calloc(job->run->size.slopes + 1, sizeof *average->wanders);
    return average->stats && average->command && average->wanders ? accumulate(job, error)
                                                                  : error_no_memory(error);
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
    free(average->stats);
    free(average->wanders);
    free(average->command);
    *average = (struct average){0};
}
