/* The rate of frames and the histogram of their latencies, from the first line of each record. */
#pragma once

#include "tools/monitor/monitor.h"

#define TIMING_BINS_PER_OCTAVE 8
#define TIMING_BINS (24 * TIMING_BINS_PER_OCTAVE) /* from 0.25 us to 4 s */

/* It begins as zeros. */
struct timing {
    int64_t attached_ns;
    uint64_t next_record;
    uint32_t state;
    uint64_t counts[TIMING_BINS]; /* of the frames seen since the state changed */
    double rate_hz;               /* over about a second; 0 before two frames */
    double age_s;                 /* of the latest frame */
    bool stale;                   /* there is none, or the next is long overdue */
};

void timing_update(struct timing *timing, const struct monitor *monitor);

double timing_edge_us(int bin); /* the lower one */

/* The bins from the first to the last that is not empty; none if all are. */
void timing_range(const struct timing *timing, int *first, int *end);
