/* A bank of sensor parameters on the GPU, as both CUDA engines' kernels read it. */
#pragma once

#include "base/core/common.h"
#include "base/layout/sensor.h"
#include "kernels/peak.h"

struct device_levels {
    struct sensor_levels of_sensor[MAX_SENSORS];
    int weighted; /* without it, `weights` is out of date */
};

struct device_sensor {
    float *dark, *flat_field; /* padded to whole units of eight pixels */
    float *weights, *pattern; /* the second only where a sensor correlates */
    float *reference;         /* x, y of each box, in streamed order */
    struct device_levels *levels;
};

/* What a block keeps in shared memory of each box that it correlates, besides its values. */
struct correlated_box {
    int corner, width, height;
    float mean;
};

static inline size_t correlation_bytes(int boxes, int widest, int tallest)
{
    size_t values = (size_t)peak_span(CORRELATION_MAX_SEARCH, widest) *
                    peak_span(CORRELATION_MAX_SEARCH, tallest);
    return boxes * (sizeof(struct correlated_box) + values * sizeof(float));
}
