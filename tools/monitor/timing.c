#include "tools/monitor/timing.h"

#include "base/os/clock.h"

#include <math.h>

#define LEAST_US 0.25
#define STALE_S 2.0
#define STALE_PERIODS 3

double timing_edge_us(int bin)
{
    return LEAST_US * exp2((double)bin / TIMING_BINS_PER_OCTAVE);
}

void timing_range(const struct timing *timing, int *first, int *end)
{
    for (*end = TIMING_BINS; *end > 0 && !timing->counts[*end - 1];)
        --*end;
    for (*first = 0; *first < *end && !timing->counts[*first];)
        ++*first;
}

static void count_latency(struct timing *timing, const struct telemetry_record *record)
{
    /* As in the status, a fault keeps the latencies that led to it. */
    if (record->state != timing->state && record->state != STATE_FAULT)
        for (int bin = 0; bin < TIMING_BINS; bin++)
            timing->counts[bin] = 0;
    timing->state = record->state;
    double place = TIMING_BINS_PER_OCTAVE * log2(fmax(record->latency_us / LEAST_US, 1));
    timing->counts[(int)fmin(place, TIMING_BINS - 1)]++;
}

/* The last figure says how many frames back a second is. */
static void measure_rate(struct timing *timing, const struct ring *ring, uint64_t newest)
{
    uint64_t back = (uint64_t)fmin(fmax(timing->rate_hz, 2), ring_capacity(ring) / 2.0);
    back = LESSER(back, newest);
    struct telemetry_record first, last;
    if (ring_read(ring, newest, &last, sizeof last) != RING_OK ||
        ring_read(ring, newest - back, &first, sizeof first) != RING_OK)
        return;
    if (last.pixel_ns > first.pixel_ns)
        timing->rate_hz = (double)back * NS_PER_S / (double)(last.pixel_ns - first.pixel_ns);
    timing->age_s = (double)(clock_now_ns() - last.pixel_ns) / NS_PER_S;
}

void timing_update(struct timing *timing, const struct monitor *monitor)
{
    const struct ring *ring = monitor->records;
    if (timing->attached_ns != monitor->attached_ns)
        *timing = (struct timing){.attached_ns = monitor->attached_ns};
    uint64_t count = ring_count(ring);
    struct telemetry_record record;
    for (uint64_t i = GREATER(timing->next_record, ring_oldest(ring)); i < count; i++)
        if (ring_read(ring, i, &record, sizeof record) == RING_OK)
            count_latency(timing, &record);
    timing->next_record = count;
    if (count)
        measure_rate(timing, ring, count - 1);
    timing->stale =
        !count || (timing->age_s > STALE_S &&
                   (!timing->rate_hz || timing->age_s > STALE_PERIODS / timing->rate_hz));
}
