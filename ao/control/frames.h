/* A stretch of closed-loop telemetry, with each frame's slopes beside the command that it saw. */
#pragma once

#include "base/core/error.h"

#include <stdint.h>

/* The oldest comes first. */
struct frames {
    int count, fresh; /* the last `fresh` are new to the reader */
    int slope_count, actuators;
    float *slopes; /* (count, slopes) */
    float *seen;   /* (count, actuators): the command that was on the mirror, less its bias */
    float *probe;  /* (count, actuators): the probe within that */
    bool *follows; /* the frame comes directly after the row before */
    bool *probed;  /* it saw some of a probe */

    /* Frames on their way in. */
    int capacity, depth, age;
    double delay;
    float *recent; /* (depth, 2 * actuators): commands and probes, by the frame that they answer */
    uint64_t next_index, next_number;
};

/* The caller frees the frames, whether this failed or not. */
bool frames_create(struct frames *frames, int slopes, int actuators, double delay, int capacity,
                   struct error *error);
void frames_free(struct frames *frames); /* leaves it zeroed */

/* A frame that was answered in closed loop, by its index among all that the loop used and by the
 * camera's number. `values` are the slopes, then the command. It gets a row, and true comes back,
 * if there is room and what it saw is known. */
bool frames_add(struct frames *frames, uint64_t index, uint64_t number, const float *values,
                const float *probe);
