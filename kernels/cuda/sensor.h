/* A bank of sensor parameters on the GPU, as both CUDA engines' kernels read it. */
#pragma once

#include "base/core/common.h"
#include "base/layout/sensor.h"
#include "kernels/peak.h"

/* What a kernel needs of a method's descriptor, in one word. */
struct __attribute__((aligned(4))) device_method {
    unsigned char number; /* enum sensor_method */
    bool pyramid, needs_image, correlates;
};

#ifndef __cplusplus
static inline struct device_method device_method_of(enum sensor_method method)
{
    const struct sensor_descriptor *row = &sensor_methods[method];
    return (struct device_method){method, row->pyramid, row->needs_image, row->correlates};
}
#endif

struct device_levels {
    struct sensor_levels of_sensor[MAX_SENSORS];
    int weighted; /* without it, `weights` is out of date */
};

struct device_sensor {
    float *dark, *flat_field; /* padded to whole units of eight pixels */
    float *weights, *pattern; /* the second only where a method needs an image */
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
