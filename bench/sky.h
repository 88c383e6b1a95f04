/* A sky cheap enough for the largest size at its full rate: frozen flow, a mirror of Gaussian bumps
 * and a linear Shack-Hartmann sensor. The mirror drifts, the sensor's gain falls, and the tilt
 * shakes, so that every task has work. The loop's delay is 2 frames. */
#pragma once

#include "base/core/array.h"
#include "bench/pupil.h"

#include <stdint.h>

#define SKY_DELAY 2
#define SKY_PITCH_M 0.25
#define SKY_STROKE_M 1e-7 /* for a command of 1 */

struct sky;

/* Fails for a size that does not have about an actuator at each corner of a box. */
struct sky *sky_create(const struct size *size, struct error *error);
void sky_destroy(struct sky *sky); /* takes NULL */

/* As sensor.boxes, mirror.map and control.interaction. The caller frees the zeroed arrays, whether
 * this failed or not. */
bool sky_describe(const struct sky *sky, struct array *boxes, struct array *map,
                  struct array *interaction, struct error *error);

/* Both are real-time safe, each for one thread. */
void sky_draw(struct sky *sky, uint64_t frame, uint16_t *pixels);
void sky_take_command(struct sky *sky, uint64_t frame, const float *command);
