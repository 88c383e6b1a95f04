/* How far a mean wanders while it is taken, beyond what white noise explains. That tells moving air
 * from a faint source, and a vibration that averages out from a drift that does not. */
#pragma once

#include "base/core/running_stats.h"

#include <stddef.h>

#define WANDER_PARTS 4         /* of a measurement, whose means are compared */
#define WANDER_LEAST_FRAMES 32 /* fewer show too little */

/* One quantity's. A zeroed one is empty. */
struct wander {
    struct running_stats parts[WANDER_PARTS];
    struct running_stats steps; /* from each value to the next */
    double last;
};

/* `frame` counts from 0 to `frames` - 1, and may skip. */
void wander_add(struct wander *wander, int frame, int frames, double value);

/* The rms over several quantities. 0 if noise can explain it. */
double wander_rms(const struct wander *wanders, size_t count);
