/* The delay from a command to the sensor: what the sensor sees of one pattern, played with random
 * signs, is fitted to the commands of the frames before. */
#pragma once

#include "ao/linalg/matrix.h"

#define IMPULSE_GOOD_ERROR 0.008 /* of each lag's share of the response */
#define IMPULSE_SIGNIFICANT 3.5  /* standard errors */

/* A frame may show the commands for the frames `first` to `last` before it, and no others. */
struct lags {
    int first, last;
};

struct delay {
    double frames, error, period_s;
    struct lags lags;
};

/* It begins as zeros, but for `lags`. */
struct impulse_response {
    int lags, frames;
    struct matrix commands; /* (frames, lags): along the pattern, for the frames before each */
    struct matrix slopes;   /* (frames, slopes) */
    double period_s;

    struct matrix shares;     /* (lags, 1): the impulse response, with a peak of 1 */
    struct matrix covariance; /* (lags, lags): of the shares */
    double error;             /* of the least certain share; infinite where nothing was seen */
};

/* Makes the commands and the slopes anew, for the caller to fill. An odd frame is left out. */
bool impulse_response_reserve(struct impulse_response *response, int frames, int slopes,
                              struct error *error);
void impulse_response_free(struct impulse_response *response);

/* Takes the means out of those two, and finds the shares. */
bool impulse_response_fit(struct impulse_response *response, struct error *error);

/* For a fit whose error is finite. */
struct delay impulse_response_delay(const struct impulse_response *response);
