/* Time, as nanoseconds of CLOCK_MONOTONIC. Safe on real-time threads. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

int64_t clock_now_ns(void);

/* What to add to a recent moment for its Unix time. */
int64_t clock_unix_offset_ns(void);

/* The Unix time, in seconds, of a recent moment. */
double clock_unix_s(int64_t moment_ns);

void clock_sleep_until(int64_t moment_ns);

static inline struct timespec clock_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}
