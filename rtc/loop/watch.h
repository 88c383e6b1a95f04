/* What the loop shows to its guardian. It holds no pointer, and starts as zeros. */
#pragma once

#include "mirror/journal.h"

/* A real-time thread advances its count when it finishes work, or a bounded wait ends. */
struct beat {
    alignas(CACHE_LINE) _Atomic uint64_t count;
};

struct watch {
    struct beat ingest, output;
    struct beat readers[MAX_CAMERAS]; /* of several cameras */
    struct journal journals[MAX_MIRRORS];
    atomic_bool suspended; /* the threads are meant to stand still, while the engine is replaced */

    _Atomic int64_t ramp_ns; /* mirror.ramp_ms, as in use */

    /* The park shape in use is parks[park_count % 2]; the other may be half written. */
    _Atomic uint64_t park_count;
    float parks[2][MAX_ACTUATORS];

    char layout[1 << 16]; /* the service's lists of devices, in JSON, for a recording of its end */
};

/* The journals' counts, over all mirrors. */
struct watch_totals {
    uint64_t attempts, returns, commands;
};

static inline struct watch_totals watch_totals(const struct watch *watch)
{
    struct watch_totals totals = {0};
    for (int i = 0; i < MAX_MIRRORS; i++) {
        totals.returns += watch->journals[i].returns;
        totals.attempts += watch->journals[i].attempts;
        totals.commands += watch->journals[i].count;
    }
    return totals;
}
