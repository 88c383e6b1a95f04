/* Several cameras as one. Each has a reader; the thread that reads the joined camera matches their
 * frames, and is told where each lies, for a mosaic. */
#pragma once

#include "base/core/pixel.h"
#include "base/os/thread.h"
#include "camera/joined_match.h"
#include "camera/mosaic.h"

struct joined_member {
    struct camera camera;
    int width, height; /* of its raw frames */
    int64_t lag_ns;    /* by which its last pixel is known to come late */
    struct thread_wish wish;
    _Atomic uint64_t *beat; /* advanced by its reader, whenever the driver returns */
};

struct joined_spec {
    int count;
    enum match_rule rule;
    struct joined_member members[MAX_CAMERAS];
};

struct joined;

/* Starts the readers. The cameras are open, and the caller's to close after joined_destroy(). */
struct joined *joined_create(const struct joined_spec *spec, struct error *error);
void joined_destroy(struct joined *joined); /* takes NULL */

/* It only has a `read`, which writes no pixels. It reports the rows that all cameras have, whenever
 * any has more. A frame has the first camera's number, and the format that holds every camera's. */
struct camera joined_camera(struct joined *joined);

/* One for each camera, from the first report of rows until the `read` after the frame's end. */
const struct delivery *joined_deliveries(const struct joined *joined);

/* A new one for these cameras. */
struct mosaic joined_mosaic(const struct joined *joined);

/* One thread, for each row of each frame that it uses. `levels` are as for
 * pixels_count_saturated(). */
unsigned joined_count_saturated(struct joined *joined, const void *pixels, enum pixel_format format,
                                const float *levels);

/* The rest is for any thread. */

/* A bit for each camera that keeps frames from being joined. */
unsigned joined_missing(const struct joined *joined);

/* The bit of the camera that last came back after being lost. */
unsigned joined_returned(const struct joined *joined);

struct joined_report {
    uint64_t frames;    /* whole */
    uint64_t lost;      /* damaged, or missing from its numbering */
    uint64_t unmatched; /* whole, but without partners */
    uint64_t saturated; /* pixels */
    int64_t offset;     /* of its number from the first camera's, in the latest joined frame */
    int64_t skew_ns;    /* of its last pixel, likewise */
    struct thread_report thread;
};

/* One for each camera. Returns how many. */
int joined_report(const struct joined *joined, struct joined_report *reports);
