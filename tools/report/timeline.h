/* A folder's recordings, boiled down to a few figures for each second. Slopes, commands and pixels
 * are never read. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"
#include "base/telemetry/telemetry.h"

enum figure {
    FIGURE_SEEING,
    FIGURE_STREHL,
    FIGURE_RESIDUAL,
    FIGURE_SLOPES,
    FIGURE_LIGHT,
    FIGURE_LATENCY_P50,
    FIGURE_LATENCY_P99,
    FIGURE_LATENCY_MAX,
    FIGURE_MISSED,
    FIGURE_STATE, /* an enum state, for each run of frames in it */
    FIGURES
};

struct series {
    size_t count, room;
    struct point {
        double start_s, end_s, value;
    } * points;
};

struct timeline {
    struct series series[FIGURES];
    double start_s, end_s; /* of the frames */
    double recorded_s;
    uint64_t files, frames, closed_frames, missed;
    json_t *events;  /* by time */
    json_t *damaged; /* a text for each file that could not be read to its end */
    bool out_of_memory;
};

/* Free it even after a failure. */
bool timeline_read(struct timeline *timeline, const char *folder, struct error *error);
void timeline_free(struct timeline *timeline);
