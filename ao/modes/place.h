/* A point of a plane, or a step in it. */
#pragma once

#include "base/layout/box.h"

#include <math.h>
#include <stdbool.h>

/* x goes along the rows of a map or a frame, and y down its columns. */
struct place {
    double x, y;
};

#define ORIGIN ((struct place){0, 0})
#define PLACE_UNKNOWN ((struct place){NAN, NAN})

static inline bool place_known(struct place place)
{
    return !isnan(place.x);
}

/* Its middle, in pixels. */
static inline struct place place_of_box(struct box box)
{
    return (struct place){box.x + box.width / 2.0, box.y + box.height / 2.0};
}

/* from + times x step */
static inline struct place place_step(struct place from, double times, struct place step)
{
    return (struct place){from.x + times * step.x, from.y + times * step.y};
}

static inline double place_dot(struct place a, struct place b)
{
    return a.x * b.x + a.y * b.y;
}

static inline double place_length(struct place place)
{
    return sqrt(place_dot(place, place));
}

static inline double place_distance_squared(struct place a, struct place b)
{
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

static inline double place_distance(struct place a, struct place b)
{
    return sqrt(place_distance_squared(a, b));
}
