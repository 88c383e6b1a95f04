/* Averages of slopes, which count only where there is light, and the reference that they give. */
#pragma once

#include "ao/estimate/wander.h"
#include "base/layout/system_layout.h"

/* Adds a frame to the statistics of each of the joined slopes. `wanders` is NULL, or gets it too,
 * as `frame` of `frames`. */
void slopes_add(const struct system_layout *layout, const float *slopes,
                struct running_stats *stats, struct wander *wanders, int frame, int frames);

/* The most that a sensor's mean slopes wander in still air. */
double slopes_still_limit(const struct layout_sensor *sensor);

/* A sensor's slopes were averaged with `reference` and `offsets` taken off. */
struct reference_update {
    const struct running_stats *stats; /* of the joined slopes */
    int frames;
    const float *offsets;
    const float *light; /* of each box, if the camera has no noise; else NULL */
    double min_flux;

    float *reference;                      /* becomes the new one, where there was light */
    bool *unlit;                           /* receives that of each box */
    struct running_stats variance, change; /* receive those of the lit slopes; the latter squared */
};

void slopes_update_reference(const struct layout_sensor *sensor, struct reference_update *update);
