/* A bank of sensor parameters on the GPU, as both CUDA engines' kernels read it. */
#pragma once

struct device_sensor {
    float *dark, *flat_field; /* padded to whole units of eight pixels */
    float *reference;         /* x, y of each box, in streamed order */
    float *levels;            /* the threshold, then the least flux */
};
