#include "bench/schedule.h"

#include "base/core/common.h"
#include "base/os/clock.h"

#include <math.h>

#define FEWEST_FRAMES 100 /* by default */
#define FEWEST_WARM_UP 4
#define FEWEST_IN_ALL 110 /* so that 100 can be checked, though some are skipped */
#define MOST_BUSY 0.75

struct schedule schedule_make(double rate_hz, int strips, size_t frames)
{
    size_t in_a_second = (size_t)rate_hz, warm_up = GREATER(in_a_second / 10, FEWEST_WARM_UP);
    if (frames == 0)
        frames = GREATER(in_a_second, FEWEST_FRAMES);
    if (warm_up + frames < FEWEST_IN_ALL)
        warm_up = FEWEST_IN_ALL - frames;
    return (struct schedule){.rate_hz = rate_hz,
                             .readout_share = USUAL_READOUT_SHARE,
                             .strips = strips,
                             .warm_up = warm_up,
                             .frames = frames};
}

size_t schedule_room(double rate_hz, size_t frames)
{
    struct schedule schedule = schedule_make(rate_hz, 1, frames);
    return schedule_total(&schedule);
}

int64_t schedule_strip_ns(const struct schedule *schedule, size_t frame, int strip)
{
    double periods = (double)frame + schedule->readout_share * (strip + 1) / schedule->strips;
    return schedule->start_ns + (int64_t)(periods * NS_PER_S / schedule->rate_hz + 0.5);
}

int64_t schedule_last_pixel_ns(const struct schedule *schedule, size_t frame)
{
    return schedule_strip_ns(schedule, frame, schedule->strips - 1);
}

size_t schedule_catch_up(const struct schedule *schedule, size_t frame, int64_t now_ns)
{
    while (frame + 1 < schedule_total(schedule) &&
           schedule_last_pixel_ns(schedule, frame + 1) <= now_ns)
        frame++;
    return frame;
}

double schedule_rate_for(double rate_hz, double work_us, double share)
{
    static const double steps[] = {7.5, 6, 5, 4, 3, 2.5, 2, 1.5};
    double most_hz = fmin(share, MOST_BUSY) * 1e6 / work_us;
    if (rate_hz <= most_hz)
        return rate_hz;
    double decade = pow(10, floor(log10(most_hz)));
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] * decade <= most_hz)
            return steps[i] * decade;
    return decade;
}
