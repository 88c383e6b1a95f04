/* A histogram of latencies that the output thread fills and any thread reads. Its bins are 1.6%
 * wide at most. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define LATENCY_FINE_BITS 6
#define LATENCY_BINS (32 << LATENCY_FINE_BITS) /* up to two minutes */

struct latency {
    _Atomic int64_t max_ns;
    _Atomic uint64_t bins[LATENCY_BINS];
};

void latency_clear(struct latency *latency);
void latency_add(struct latency *latency, int64_t ns);

/* A time that this fraction of the frames did not exceed: 1 gives the exact maximum. */
double latency_percentile_us(struct latency *latency, double fraction);
