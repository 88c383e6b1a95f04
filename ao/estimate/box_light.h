/* The light in each box of one raw frame, in calibrated counts, as the engines sum it. */
#pragma once

#include "base/core/pixel.h"
#include "base/layout/system_layout.h"

/* The arrays are those of the sensor's camera, or NULL. */
struct pixel_calibration {
    const float *dark, *flat_field, *bad_pixels;
    float threshold;
};

/* `pixels` is the joined frame, `width` across. */
void box_light_measure(float *light, const struct layout_sensor *sensor,
                       const struct pixel_calibration *calibration, const void *pixels,
                       enum pixel_format format, size_t width);
