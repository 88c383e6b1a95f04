#include "base/os/clock.h"

#include <errno.h>

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

double clock_unix_s(int64_t moment_ns)
{
    return (double)(read_ns(CLOCK_REALTIME) - (clock_now_ns() - moment_ns)) / NS_PER_S;
}

void clock_sleep_until(int64_t moment_ns)
{
    struct timespec moment = clock_timespec(moment_ns);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &moment, NULL) == EINTR) {
    }
}
