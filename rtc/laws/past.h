/* What control.prediction adds to the input of `pol`: a matrix times the input of each of some past
 * frames. The products are made between frames. */
#pragma once

#include "rtc/laws/controller.h"

/* Without a prediction it has no depth, and its sum stays 0. */
struct past {
    int depth, newest;
    bool known;    /* or else the inputs are guesses, which the next frame replaces */
    float *inputs; /* (depth, lanes), as a ring by the camera's numbers */
    float *sum;    /* for the next frame */
    float *products;
};

void past_create(struct past *past, struct law_design *design, const struct law_spec *spec);

/* The rest is for the output thread. */
void past_adopt(struct past *past, const struct past *old, int lanes);
void past_empty(struct past *past, int lanes);

/* Keeps a frame's input, and then adds the sum to it. */
void past_advance(struct past *past, double *input, uint64_t missed, int lanes);

/* Makes the sum. While no inputs are known, it takes them as those that `state` cancels. False if
 * the engine has failed. */
bool past_prepare(struct past *past, const struct law_core *core, const double *state);
