/* The amplitude of an interaction matrix's patterns: no larger than a good signal needs, and within
 * the sensor's linear range and the mirror's limits. Noise that hides the bend lets it grow. */
#pragma once

#include "ao/estimate/response.h"
#include "base/layout/system_layout.h"

#define AMPLITUDE_LARGEST 0.16 /* of the mirror's range, unless the user asks for more */

struct amplitude_search {
    const struct system_layout *layout;
    double range, max_step; /* the mirror's */
    double given;           /* or 0 */

    /* Pushes and pulls each row for PUSHPULL_LEAST_FRAMES, into a zeroed response. */
    bool (*measure)(void *context, const struct matrix *patterns, double amplitude,
                    struct response *response, struct error *error);
    void *context;
};

struct amplitude {
    double value;
    double linearity; /* the sensor's gain at this amplitude over that at half of it; or NaN */
    double snr;       /* of one pattern, pushed and pulled for PUSHPULL_LEAST_FRAMES each */
};

/* Tries a few of the patterns: at the given amplitude, or at growing ones until the sensor's
 * response bends or the guard holds the mirror back. */
bool amplitude_choose(const struct amplitude_search *search, const struct matrix *patterns,
                      struct amplitude *amplitude, struct error *error);
