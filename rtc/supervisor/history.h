/* The latest frames of the closed loop, which the loop's own ring may be too short for. The
 * supervisor's threads share it. It starts afresh when the loop opens or faults, and when a user
 * changes what the frames mean. */
#pragma once

#include "rtc/supervisor/task.h"

#define HISTORY_FRAMES (TASK_MOST_FRAMES + 256) /* so that a slow reader keeps ahead */

/* A frame has a place: the count of those that were kept before it. */
struct history_look {
    struct loop_status loop;
    uint64_t index;      /* of the loop's next frame */
    uint64_t start, end; /* places: that of the last fresh start, and the next */
    double rate_hz;      /* as measured, or 0 */
};

/* Takes in what is new. False once the service is stopping. */
bool history_update(struct store *store, const struct snapshot *snapshot,
                    struct history_look *look);

/* Without that, it holds no memory. */
void history_keep_frames(bool wanted);

struct history_frame {
    uint64_t index, number; /* among all that the loop used; the camera's */
    unsigned clipped;
    struct probe_mark probe;
};

/* Copies the slopes, the command less the flat and the offsets, and the probe within it. False if
 * the frame has gone, or is of another size. */
bool history_read(uint64_t place, struct history_frame *frame, float *values, int slopes,
                  int actuators);

/* The mean square slope over those places, or NaN unless all are there. */
double history_power(uint64_t first, int count);

/* The latest frames, of which those from the place `fresh` on are marked so. The caller frees the
 * zeroed frames, whether this failed or not. */
bool history_copy(struct frames *frames, const struct setup *setup, const struct history_look *look,
                  int count, uint64_t fresh, struct error *error);

/* Fails if control.delay is not known, or mirror.disturbance plays. */
bool history_check(const struct config *config, struct error *error);
