#include "base/os/clock.h"

#include <errno.h>

#define UNBROKEN_NS NS_PER_US /* for two readings of a clock */
#define MOST_TRIES 4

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

/* A thread may lose its core between two readings, so a third shows whether it has. */
int64_t clock_unix_offset_ns(void)
{
    int64_t offset_ns = 0, least_ns = INT64_MAX;
    for (int i = 0; i < MOST_TRIES && least_ns > UNBROKEN_NS; i++) {
        int64_t before_ns = clock_now_ns(), unix_ns = read_ns(CLOCK_REALTIME);
        int64_t apart_ns = clock_now_ns() - before_ns;
        if (apart_ns < least_ns) {
            least_ns = apart_ns;
            offset_ns = unix_ns - before_ns - apart_ns / 2;
        }
    }
    return offset_ns;
}

double clock_unix_s(int64_t moment_ns)
{
    return (double)(moment_ns + clock_unix_offset_ns()) / NS_PER_S;
}

void clock_sleep_until(int64_t moment_ns)
{
    struct timespec moment = clock_timespec(moment_ns);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &moment, NULL) == EINTR) {
    }
}
