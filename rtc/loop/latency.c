#include "rtc/loop/latency.h"

#include "base/core/common.h"
#include "base/core/counter.h"
#include "base/os/clock.h"

#define FINE_BINS (1 << LATENCY_FINE_BITS)

/* Like a float: the place of the top bit, then the bits that follow it. */
static int bin_of(int64_t ns)
{
    int shift = ns < FINE_BINS ? 0 : 63 - __builtin_clzll(ns) - LATENCY_FINE_BITS;
    return (int)LESSER((int64_t)shift * FINE_BINS + (ns >> shift), LATENCY_BINS - 1);
}

static int64_t top_of(int bin)
{
    int shift = GREATER(bin / FINE_BINS - 1, 0);
    return bin == LATENCY_BINS - 1 ? INT64_MAX : ((bin - shift * FINE_BINS + 1L) << shift) - 1;
}

void latency_clear(struct latency *latency)
{
    for (int bin = 0; bin < LATENCY_BINS; bin++)
        atomic_store_explicit(&latency->bins[bin], 0, memory_order_relaxed);
    atomic_store_explicit(&latency->max_ns, 0, memory_order_relaxed);
}

void latency_add(struct latency *latency, int64_t ns)
{
    if (ns > atomic_load_explicit(&latency->max_ns, memory_order_relaxed))
        atomic_store_explicit(&latency->max_ns, ns, memory_order_relaxed);
    counter_add(&latency->bins[bin_of(GREATER(ns, 0))], 1);
}

double latency_percentile_us(struct latency *latency, double fraction)
{
    uint64_t total = 0, below = 0;
    for (int bin = 0; bin < LATENCY_BINS; bin++)
        total += atomic_load(&latency->bins[bin]);
    int bin = 0;
    for (; bin < LATENCY_BINS - 1; bin++) {
        below += atomic_load(&latency->bins[bin]);
        if ((double)below >= fraction * (double)total)
            break;
    }
    int64_t max_ns = atomic_load(&latency->max_ns);
    return (double)LESSER(top_of(bin), max_ns) / NS_PER_US;
}
