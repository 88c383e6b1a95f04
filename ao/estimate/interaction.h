/* One mirror's interaction matrix: the least-squares fit of the slopes to the commands that were
 * really sent. So a clipped pattern still gives true columns. */
#pragma once

#include "ao/estimate/amplitude.h"

#define INTERACTION_LEAST_SNR 4 /* of a matrix that may go into use */
#define INTERACTION_USUAL_FRAMES 3

/* It begins as zeros. */
struct interaction {
    /* What was played and seen. */
    const struct layout_mirror *mirror;
    struct matrix patterns; /* (patterns, free actuators) */
    bool by_modes;          /* so that an actuator's own column says little */
    struct amplitude amplitude;
    int frames;
    struct response response;
    double repeatability; /* the variance of a response's slopes when it is measured again, or 0 */

    /* What is made of it. */
    struct matrix columns; /* (free actuators, slopes) */
    struct matrix strokes; /* (1, free actuators): each one's sum of squared commands */
    bool *clipped, *dead;  /* (free actuators) */
    int seen;
    double snr, noise;
};

/* For each push and each pull, once the amplitude is known. `frames` is the user's number, or 0. */
int interaction_choose_frames(const struct interaction *fit, int frames);

/* Sets the repeatability from a second response to the first patterns. */
void interaction_compare(struct interaction *fit, const struct response *again);

/* Fails if the sensor saw next to nothing. It uses up the response's slopes. */
bool interaction_fit(struct interaction *fit, struct error *error);
void interaction_free(struct interaction *fit);
