/* Where a mirror lies now, from the sensors' answer to a probe in closed loop.
 * docs/how-to/registration.md has the method. */
#pragma once

#include "ao/control/frames.h"
#include "ao/registration/moves.h"

#define REGISTRATION_LEAST_FRAMES 96

/* Those of the latest `count` that can be used. */
int registration_frames(const struct frames *frames, int count);

/* From those frames. It starts at the model's registration, and finds one within about 0.7 pitch.
 */
bool registration_measure(struct registration_estimate *estimate, const struct system_model *model,
                          int mirror, const struct frames *frames, int count, struct error *error);
