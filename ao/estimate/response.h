/* A sensor's response to patterns that were pushed and pulled. */
#pragma once

#include "ao/linalg/matrix.h"
#include "base/core/running_stats.h"

#define PUSHPULL_LEAST_FRAMES 2      /* that give a noise */
#define RESPONSE_SLOPE_ACCURACY 1e-4 /* the noise of a camera that has none */

/* Each row is half the difference between a pattern's push and its pull. */
struct response {
    struct matrix commands; /* (patterns, free actuators), as the guard sent them */
    struct matrix slopes;   /* (patterns, slopes) */
    struct matrix variance; /* (1, slopes): of an element of `slopes`, from frame to frame */
};

/* Takes a zeroed response, which is to be freed either way. */
bool response_begin(struct response *response, int patterns, int actuators, int slopes,
                    struct error *error);
void response_free(struct response *response);

/* A push or a pull. */
struct held_shape {
    const double *command;
    const struct running_stats *slopes;
    int frames;
};

void response_take_pair(struct response *response, int pattern, struct held_shape push,
                        struct held_shape pull);
