/* Whether a sensor's boxes have light, and not too much. */
#pragma once

#include "ao/estimate/pixel_statistics.h"
#include "base/layout/system_layout.h"

struct exposure {
    double threshold, saturation; /* given */

    double peak, lowest;
    struct running_stats level, variance;
    int saturated; /* boxes */
    bool lit;
    bool biased; /* even the darkest pixel is above the threshold, which weakens the slopes */
};

/* `frame` is the clean mean. `light` receives what each box has above the threshold. */
struct exposure exposure_measure(const struct layout_sensor *sensor,
                                 const struct pixel_statistics *pixels, const float *frame,
                                 double threshold, double saturation, float *light);
