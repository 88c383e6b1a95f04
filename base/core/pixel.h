/* How a frame's pixels lie in memory: row after row, without padding, in the host's byte order. */
#pragma once

#include <stddef.h>

/* The same numbers as in the camera plugin header, the pixel ring and (1 to 3) on UDP. */
enum pixel_format { PIXEL_U8 = 1, PIXEL_U16 = 2, PIXEL_F32 = 3, PIXEL_I16 = 4 };

#define PIXEL_FORMATS 4
#define PIXEL_MAX_BYTES 4

static inline size_t pixel_bytes(enum pixel_format format)
{
    return format == PIXEL_U8 ? 1 : format == PIXEL_F32 ? 4 : 2;
}

void pixels_to_float(float *values, const void *pixels, enum pixel_format format, size_t count);

/* To the same format, or to one that holds every value of it. */
void pixels_widen(void *to, enum pixel_format format, const void *from,
                  enum pixel_format from_format, size_t count);

/* Every value must be one that the format can hold. */
void pixels_from_float(void *pixels, enum pixel_format format, const float *values, size_t count);
