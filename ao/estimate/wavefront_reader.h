/* From slopes and commands to the wavefront at a few points of the pupil. With so few, a frame
 * costs a small part of what its modes would. */
#pragma once

#include "ao/model/influence.h"

/* It begins zeroed, and the caller frees it whether a call failed or not. */
struct wavefront_reader {
    int points;
    struct array from_commands; /* (actuators, points) */
    struct array from_slopes;   /* (slopes, points) */
    struct array projector;     /* (modes, actuators), with optical gains; it may be resident */
};

/* `matrix` is (actuators, slopes). `optical_gains` may have no values; otherwise it has one for
 * each of the (actuators, modes) `modes`, which stay the same from call to call. */
bool wavefront_reader_suit(struct wavefront_reader *reader, const struct influence *influence,
                           const struct array *matrix, const struct array *modes,
                           const struct array *optical_gains, struct error *error);
void wavefront_reader_free(struct wavefront_reader *reader); /* leaves it zeroed */

/* `from` is the reader's array for those values. They and the paths have a row for each frame. */
void wavefront_read(float *paths_m, const struct array *from, const float *values, int frames);
