#include "base/core/pixel.h"

#include "base/core/common.h"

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

VECTORISED static void widen_bytes(uint16_t *restrict to, const uint8_t *restrict from,
                                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = from[i];
}

void pixels_widen(void *to, enum pixel_format format, const void *from,
                  enum pixel_format from_format, size_t count)
{
    if (format == from_format)
        memcpy(to, from, count * pixel_bytes(format));
    else if (format == PIXEL_F32)
        pixels_to_float(to, from, from_format, count);
    else
        widen_bytes(to, from, count);
}
