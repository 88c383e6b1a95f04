/* The probe: a random sign on each of some actuators, which differs from frame to frame. The signs
 * follow from a number, so that telemetry need not hold them. docs/reference/telemetry.md has the
 * rule. */
#pragma once

#include <stdint.h>

struct probe_mark {
    float size; /* in command units; 0 for no probe */
    uint32_t number;
    uint32_t first, count; /* of the actuators */
};

/* sum = shape + the probe, for all actuators. The two do not overlap. Real-time safe. */
void probe_add(struct probe_mark probe, float *sum, const float *shape, int actuators);
