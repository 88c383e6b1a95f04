#include "base/os/pace.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/event.h"

#include <math.h>

struct pace pace_at(double rate_hz)
{
    return (struct pace){.period_ns = llround(NS_PER_S / rate_hz)};
}

void pace_idle(int64_t moment_ns, bool spin)
{
    while (clock_now_ns() < moment_ns)
        if (spin)
            event_spin();
        else
            clock_sleep_until(moment_ns);
}

bool pace_wait(struct pace *pace, int64_t deadline_ns, bool spin)
{
    if (pace->due_ns == 0)
        pace->due_ns = clock_now_ns();
    pace_idle(LESSER(pace->due_ns, deadline_ns), spin);
    return clock_now_ns() >= pace->due_ns;
}

void pace_advance(struct pace *pace, int64_t now_ns)
{
    int64_t missed = GREATER(now_ns - pace->due_ns, 0) / pace->period_ns;
    pace->due_ns += (missed + 1) * pace->period_ns;
}
