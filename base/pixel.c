#include "base/pixel.h"

#include "base/common.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

void pixels_to_float(float *values, const void *pixels, enum pixel_format format, size_t count)
{
    if (format == PIXEL_F32)
        memcpy(values, pixels, count * sizeof *values);
    else if (format == PIXEL_U8)
        for (size_t i = 0; i < count; i++)
            values[i] = ((const uint8_t *)pixels)[i];
    else if (format == PIXEL_U16)
        for (size_t i = 0; i < count; i++)
            values[i] = ((const uint16_t *)pixels)[i];
    else
        for (size_t i = 0; i < count; i++)
            values[i] = ((const int16_t *)pixels)[i];
}

void pixels_from_float(void *pixels, enum pixel_format format, const float *values, size_t count)
{
    if (format == PIXEL_F32)
        memcpy(pixels, values, count * sizeof *values);
    else if (format == PIXEL_U8)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)pixels)[i] = (uint8_t)values[i];
    else if (format == PIXEL_U16)
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)pixels)[i] = (uint16_t)values[i];
    else
        for (size_t i = 0; i < count; i++)
            ((int16_t *)pixels)[i] = (int16_t)values[i];
}

#define COUNT_FROM(type, level)                                                                    \
    for (size_t i = 0; i < count; i++)                                                             \
    saturated += ((const type *)pixels)[i] >= (type)(level)

VECTORISED static unsigned count_from(const void *pixels, enum pixel_format format, size_t count,
                                      float level)
{
    unsigned saturated = 0;
    if (format == PIXEL_F32)
        COUNT_FROM(float, level);
    else if (format == PIXEL_U8)
        COUNT_FROM(uint8_t, level);
    else if (format == PIXEL_U16)
        COUNT_FROM(uint16_t, level);
    else
        COUNT_FROM(int16_t, level);
    return saturated;
}

float pixel_saturation(enum pixel_format format, float level)
{
    static const float tops[] = {[PIXEL_U8] = UINT8_MAX,
                                 [PIXEL_U16] = UINT16_MAX,
                                 [PIXEL_F32] = INFINITY,
                                 [PIXEL_I16] = INT16_MAX};
    level = format == PIXEL_F32 ? level : ceilf(level);
    return level > 0 ? LESSER(level, tops[format]) : tops[format];
}

unsigned pixels_count_saturated(const void *pixels, enum pixel_format format, size_t count,
                                float level)
{
    return count_from(pixels, format, count, pixel_saturation(format, level));
}
