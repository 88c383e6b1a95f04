/* The arithmetic of a mirror's registration, and of estimates of it. */
#pragma once

#include "ao/model/model.h"

/* A change of registration, each part as the rms pitches by which it moves the pupil's actuators.
 */
enum { MOVE_X, MOVE_Y, MOVE_TURN, MOVE_ZOOM, MOVES };

bool registration_equal(struct registration a, struct registration b);

struct registration registration_moved(const struct system_model *model, int mirror,
                                       struct registration from, const double move[MOVES]);

/* Fills in the move between two, and returns its length. */
double registration_move(const struct system_model *model, int mirror, struct registration from,
                         struct registration to, double move[MOVES]);

/* The pupil turns about its own centre, and takes the mirror along. */
struct registration registration_turned(const struct model_mirror *mirror, struct registration from,
                                        double angle);

struct registration_estimate {
    struct registration registration;
    double errors[MOVES]; /* standard deviations; infinite if the probe does not show */
};

/* Weighs a new estimate against what was known. One that plainly differs replaces it. */
void registration_combine(struct registration_estimate *known, const struct system_model *model,
                          int mirror, const struct registration_estimate *fresh);
