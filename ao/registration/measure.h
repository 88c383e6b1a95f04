/* Where a mirror lies now, from the sensors' answer to a probe in closed loop.
 * docs/how-to/registration.md has the method. */
#pragma once

#include "ao/control/frames.h"
#include "ao/model/model.h"

#define REGISTRATION_LEAST_FRAMES 96

/* A change of registration, each part as the rms pitches by which it moves the pupil's actuators.
 */
enum { MOVE_X, MOVE_Y, MOVE_TURN, MOVE_ZOOM, MOVES };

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

/* Those of the latest `count` that can be used. */
int registration_frames(const struct frames *frames, int count);

/* From those frames. It starts at the model's registration, and finds one within about 0.7 pitch.
 */
bool registration_measure(struct registration_estimate *estimate, const struct system_model *model,
                          int mirror, const struct frames *frames, int count, struct error *error);

/* Weighs a new estimate against what was known. One that plainly differs replaces it. */
void registration_combine(struct registration_estimate *known, const struct system_model *model,
                          int mirror, const struct registration_estimate *fresh);
