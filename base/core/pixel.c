#include "base/core/pixel.h"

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
