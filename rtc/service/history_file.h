/* One trip's recording, and the folder that it goes into. */
#pragma once

#include "base/core/json.h"
#include "base/telemetry/telemetry.h"

#include <linux/limits.h>

#define HISTORY_MOST_FILES 20
#define HISTORY_MOST_EVENTS 100
#define HISTORY_MOST_PLANES 16

struct history {
    /* Given. */
    char folder[PATH_MAX], reason[512];
    json_t *origin, *events;
    const struct ring *records; /* held */
    uint64_t trip_record;

    /* Captured. */
    uint64_t end; /* of the records */
    uint64_t first_plane;
    struct telemetry_pixels *planes[HISTORY_MOST_PLANES]; /* NULL where there is none */
    double unix_s;
};

/* Copies the last pixels, which would not outlast the opening of a file. */
void history_capture(struct history *history, const struct ring *pixels);

/* Writes the records as they still are in the ring, logs the file's name, and removes the oldest
 * files beyond the limit. */
bool history_write(const struct history *history, struct error *error);

/* With the origin, the events and the hold on the ring. */
void history_free(struct history *history);
