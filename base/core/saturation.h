/* Counts a camera's saturated pixels, also where nobody has said how many bits it has. */
#pragma once

#include "base/core/pixel.h"

#include <stdbool.h>

/* Starts as zeros. */
struct saturation {
    float highest; /* pixel of the latest frames */
    int age;       /* frames since one reached it */
};

/* Rows of a camera's pixels, which may lie in a frame of another format. */
struct pixel_rows {
    const void *pixels;
    enum pixel_format format, own_format;
    size_t width, pitch; /* in pixels */
    int count;
};

/* Whether this is the top of `fewest_bits` to 16 bits, at either end of a 16-bit word. */
bool saturation_is_full_scale(double level, int fewest_bits);

/* Of one frame so far. It starts as zeros. */
struct saturation_tally {
    float brightest; /* or 0 */
    unsigned at_level, at_full_scale;
};

/* Takes some of a frame's pixels, while they are in the cache. They are saturated if they reach the
 * `stated` level or the top of their format. With 0 for that, a full scale counts too while no
 * pixel passes it. */
void saturation_take(struct saturation_tally *tally, struct pixel_rows rows, float stated);

/* How many of a whole frame are. */
unsigned saturation_count(struct saturation *saturation, struct saturation_tally frame);
