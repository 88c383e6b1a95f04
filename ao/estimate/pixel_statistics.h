/* What many raw frames show of each pixel of one camera. */
#pragma once

#include "base/core/error.h"
#include "base/core/running_stats.h"

#include <stddef.h>

struct pixel_statistics {
    const struct running_stats *first;
    int width, height;
    int stride; /* from one row to the next, since it may be part of a joined frame */
    int frames;
};

static inline size_t pixel_count(const struct pixel_statistics *pixels)
{
    return (size_t)pixels->width * pixels->height;
}

/* `index` counts the camera's own pixels, row by row. */
static inline const struct running_stats *pixel_at(const struct pixel_statistics *pixels,
                                                   size_t index)
{
    return &pixels->first[index / pixels->width * pixels->stride + index % pixels->width];
}

/* The median pixel's rms from frame to frame. `room` holds a value for each pixel. */
double pixels_median_noise(const struct pixel_statistics *pixels, double *room);

bool pixels_are_noiseless(const struct pixel_statistics *pixels);

/* Turns `frame` from the dark into what an engine sees before its threshold: the mean less the
 * dark, times the flat field, and 0 at bad pixels. */
void pixels_clean(const struct pixel_statistics *pixels, const float *flat_field, const float *bad,
                  float *frame);

/* A level at which the brightest pixels stick, or infinity. */
double pixels_clipping_level(const struct pixel_statistics *pixels);

/* Whether it reaches `level` in a good part of the frames. */
bool pixel_is_saturated(const struct running_stats *pixel, double level);

/* The read noise and the fixed pattern, from frames with light in them. `frame` is their clean
 * mean. */
bool pixels_unlit_noise(const struct pixel_statistics *pixels, const float *frame, double *noise,
                        struct error *error);
