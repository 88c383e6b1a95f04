/* The flat field: what evens out the pixels' gains, from frames of uniform light. */
#pragma once

#include "ao/estimate/pixel_statistics.h"

struct flat_field {
    float *gains;            /* the caller's: the dark goes in, and the flat field comes out */
    double level, noise;     /* of the median pixel */
    double spread, accuracy; /* relative: the rms of the responses, and the error of one */
    int dead;
};

/* Refuses frames that are saturated, dark or far from even. */
bool flat_field_estimate(struct flat_field *flat, const struct pixel_statistics *pixels,
                         double saturation, struct error *error);
