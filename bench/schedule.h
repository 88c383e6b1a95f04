/* The absolute schedule on which frames arrive. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define USUAL_READOUT_SHARE 0.5

/* Frames count from 0. Each is read out during the first part of its period. */
struct schedule {
    int64_t start_ns;
    double rate_hz, readout_share;
    int strips; /* 1 for whole frames */
    size_t warm_up, frames;
};

/* Without a start, and with the usual readout. `frames` may be 0 for the default, which is a
 * second's worth. */
struct schedule schedule_make(double rate_hz, int strips, size_t frames);

/* The most frames, warm-up included, that schedule_make() gives at this rate or a lower one. */
size_t schedule_room(double rate_hz, size_t frames);

static inline size_t schedule_total(const struct schedule *schedule)
{
    return schedule->warm_up + schedule->frames;
}

int64_t schedule_strip_ns(const struct schedule *schedule, size_t frame, int strip);
int64_t schedule_last_pixel_ns(const struct schedule *schedule, size_t frame);

/* The frame to deliver next: `frame`, unless a later one is already complete. A camera does not
 * wait for its reader, so those between are lost. The last frame never is. */
size_t schedule_catch_up(const struct schedule *schedule, size_t frame, int64_t now_ns);

/* `rate_hz`, or else the highest round rate at which the work fills at most 3/4 of a period, and
 * at most `share` of it. */
double schedule_rate_for(double rate_hz, double work_us, double share);
