/* Which frames of several cameras belong together. docs/how-to/systems.md states the rule. */
#pragma once

#include "base/core/common.h"

#include <stdbool.h>
#include <stdint.h>

enum match_rule {
    MATCH_AUTO,   /* by number if the cameras seem to share a count, otherwise by time */
    MATCH_NUMBER, /* equal numbers */
    MATCH_TIME,   /* numbers that differ as they did in frames that came together */
};

/* Frames that a camera may be ahead of the others before its oldest is given up. */
#define MATCH_LEAD 4

#define MATCHED (-1)

struct stamp {
    uint64_t number;
    int64_t time_ns; /* of the last pixel, less the camera's known lag */
};

/* It starts as zeros, but for the first two fields. */
struct match {
    enum match_rule rule;
    int count;
    bool aligned;
    bool counts_differ;            /* numbers that were near each other have proved no match */
    uint64_t offsets[MAX_CAMERAS]; /* of each camera's numbers from the first's */
    int last_dropped, doubts, strays;
};

/* Takes the oldest frame of each camera, and the frame period or 0. Returns MATCHED, or the camera
 * whose frame has no partners and must be dropped. */
int match_judge(struct match *match, const struct stamp *stamps, int64_t period_ns);

/* For each frame that is given up, also for being too far ahead. */
void match_note_drop(struct match *match, int camera);

/* A camera's numbers have started again, or wrapped. */
void match_note_restart(struct match *match);
