/* The kinds of wavefront sensor, and how their boxes become slopes. docs/reference/sensors.md has
 * the arithmetic. */
#pragma once

#include <stdbool.h>

enum sensor_method {
    SENSOR_CENTROID,    /* Shack-Hartmann: every x, then every y */
    SENSOR_CORRELATION, /* likewise */

    /* Their boxes are 4 N single pixels: N of the first pupil, the same N of the second, ... */
    SENSOR_PYRAMID_SLOPES, /* N of x, then N of y */
    SENSOR_PYRAMID_PIXELS, /* one for each box */
};

#define SENSOR_METHODS (SENSOR_PYRAMID_PIXELS + 1)
#define PYRAMID_PUPILS 4
#define CORRELATION_MAX_SEARCH 16 /* px */

/* All that is known of a method but its arithmetic. */
struct sensor_descriptor {
    const char *name;     /* as sensor.method has it */
    bool pyramid;         /* else Shack-Hartmann. The first of each type is its default */
    int slopes_per_point; /* 2: every x, then every y; 4: the pixels of each pupil in turn */
    const char *keys[4];  /* of [sensor], refused with any method that does not list them */
    bool needs_image;     /* sensor.correlation_image, which `calibrate reference` takes */
    bool needs_spots;     /* on a dark ground, so `calibrate dark` chooses a threshold */
    bool ignores_bias;    /* an even level does not change its slopes */
    bool correlates;      /* engines give each box room for a value at every shift */
    int pixels_per_us;    /* of one core, for the choice of an engine */
};

#ifndef __cplusplus
static const struct sensor_descriptor sensor_methods[SENSOR_METHODS] = {
    [SENSOR_CENTROID] = {"centroid", .slopes_per_point = 2,
                         .keys = {"relative_threshold", "brightest", "weights"},
                         .needs_spots = true, .pixels_per_us = 2000},
    [SENSOR_CORRELATION] = {"correlation", .slopes_per_point = 2,
                            .keys = {"search", "correlation_image"}, .needs_image = true,
                            .ignores_bias = true, .correlates = true, .pixels_per_us = 500},
    [SENSOR_PYRAMID_SLOPES] = {"slopes", .pyramid = true, .slopes_per_point = 2,
                               .pixels_per_us = 300},
    [SENSOR_PYRAMID_PIXELS] = {"pixels", .pyramid = true, .slopes_per_point = PYRAMID_PUPILS,
                               .pixels_per_us = 300},
};
#endif

/* A sensor's run of the table of boxes. Its slopes follow those of the sensor before. */
struct sensor_layout {
    enum sensor_method method;
    int box_count;
};

/* Its small parameters. */
struct sensor_levels {
    float threshold;
    float min_flux; /* not negative; no more light than this gives slopes of 0 */
    float noise;    /* rms of a pixel without light; 0 where it is not known. Engines ignore it */
    float relative; /* centroid: this part of the box's peak is taken off too; 0 to 1 */
    int brightest;  /* centroid: only so many pixels of a box count; 0 for all */
    int search;     /* correlation: the furthest whole shift, 1 to CORRELATION_MAX_SEARCH */
};

/* Whether a centroid is the bare centre of gravity of p. */
static inline bool sensor_is_plain(const struct sensor_levels *levels, bool weighted)
{
    return !weighted && levels->relative == 0 && levels->brightest == 0;
}

#ifndef __cplusplus
static inline bool sensor_is_pyramid(enum sensor_method method)
{
    return sensor_methods[method].pyramid;
}

/* Its light is the mean over these: boxes, or a pyramid's one pixel in each pupil. */
static inline int sensor_place_count(struct sensor_layout layout)
{
    return layout.box_count / (sensor_is_pyramid(layout.method) ? PYRAMID_PUPILS : 1);
}

static inline int sensor_slope_count(struct sensor_layout layout)
{
    return sensor_place_count(layout) * sensor_methods[layout.method].slopes_per_point;
}
#endif
