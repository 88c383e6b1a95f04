/* One series of frames through the loop, and what was noted about each. */
#pragma once

#include "bench/schedule.h"
#include "bench/verify.h"

#include <stdatomic.h>

struct take {
    struct schedule schedule;

    /* If not 0, there is no schedule: for this long, each frame arrives as soon as the one before
     * has been answered. `schedule.frames` is the most, and afterwards how many there were. */
    int64_t lockstep_ns;

    uint64_t first_number; /* the camera's number for frame 0 */
    size_t actuators;
    bool looks_further_back; /* see laws.h */

    /* For each frame; NaN for one that was not answered. */
    float *latency_us;                          /* noted by the mirror */
    float *ingest_us, *product_us, *command_us; /* from the telemetry */
    float *interval_us;                         /* from the telemetry: since the frame before */
    uint64_t *generations;                      /* from the telemetry; 0 for no answer */

    /* Noted by the mirror. */
    struct samples samples;
    atomic_bool sampled;    /* at least once; for the camera */
    bool has_before;        /* of the next sample */
    const float *last_kept; /* the command before this one, if it was kept */
    size_t next_frame, run; /* after the last one answered; of frames with none missed */

    size_t clipped_frames;
};

/* Has room for `room` frames. After a failure too, call take_free(). */
bool take_allocate(struct take *take, size_t room, size_t actuators, struct error *error);
void take_free(struct take *take);

/* A stall must not leave a take without a command to check. So as long as there is none, the last
 * few frames are not skipped, and each waits for the answer to the one before. */
size_t take_catch_up(const struct take *take, size_t frame, int64_t now_ns);
bool take_frame_waits(const struct take *take, size_t frame);

/* Once played: gives the samples their generations. */
void take_complete_samples(struct take *take);

/* Once played: how often the generation changed during the timed frames. */
size_t take_count_changes(const struct take *take);

/* Both are real-time safe, and ignore a frame that is not of this take. */
void take_note_command(struct take *take, uint64_t number, const float *command, int64_t now_ns);
void take_note_record(struct take *take, const struct telemetry_record *record,
                      int64_t previous_pixel_ns);
