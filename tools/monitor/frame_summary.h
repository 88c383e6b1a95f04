/* The latest frames, digested for a display. */
#pragma once

#include "tools/monitor/monitor.h"

enum actuator_mark { MARK_NONE, MARK_CLIPPED /* 1, as clipping_mark() sets */, MARK_DISABLED };

/* It begins as zeros. */
struct frame_summary {
    int64_t attached_ns;
    struct ring_geometry size;
    struct telemetry_record *record, *earlier; /* the latest, and the one before */
    float *arrows;                             /* x and y at each point of each sensor */
    size_t point_count, box_count;
    double residuals[MAX_SENSORS]; /* the rms slope, over the last few frames */
    unsigned char *marks;          /* of each actuator, in any of those frames */

    struct telemetry_pixels *pixels; /* NULL if they were overwritten meanwhile */
    float *light;                    /* of each box in those pixels, in calibrated counts */

    struct {
        struct kept_array dark, flat_field, bad_pixels;
    } sensors[MAX_SENSORS];
    struct {
        struct kept_array min, max;
    } mirrors[MAX_MIRRORS];
};

/* False if there is no frame to be had. */
bool frame_summary_take(struct frame_summary *summary, const struct monitor *monitor);

/* Adds the pixels and the light. */
void frame_summary_take_pixels(struct frame_summary *summary, const struct monitor *monitor);

void frame_summary_free(struct frame_summary *summary); /* leaves it zeroed */
