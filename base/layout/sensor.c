#include "base/layout/sensor.h"

const struct sensor_descriptor sensor_methods[SENSOR_METHODS] = {
    [SENSOR_CENTROID] = {"centroid", .slopes_per_point = 2,
                         .keys = {"relative_threshold", "brightest", "weights"},
                         .needs_spots = true},
    [SENSOR_CORRELATION] = {"correlation", .slopes_per_point = 2,
                            .keys = {"search", "correlation_image"}, .needs_image = true,
                            .ignores_bias = true},
    [SENSOR_PYRAMID_SLOPES] = {"slopes", .pyramid = true, .slopes_per_point = 2},
    [SENSOR_PYRAMID_PIXELS] = {"pixels", .pyramid = true, .slopes_per_point = PYRAMID_PUPILS},
};
