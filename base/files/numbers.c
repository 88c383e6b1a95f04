#include "base/files/numbers.h"

#include <math.h>
#include <string.h>

enum pixel_format number_format(struct number_type type)
{
    if (type.kind == 'f' || type.bytes > 2)
        return PIXEL_F32;
    return type.kind == 'i' ? PIXEL_I16 : type.bytes == 2 ? PIXEL_U16 : PIXEL_U8;
}

static float from_half(unsigned bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                : ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

#define swap8(bits) (bits)
#define swap16 __builtin_bswap16
#define swap32 __builtin_bswap32
#define swap64 __builtin_bswap64

/* A loop for each type, which the compiler can make fast. */
#define CONVERT(letter, width, stored, to_float)                                                   \
    if (type.kind == (letter) && type.bytes == (width) / 8)                                        \
        for (size_t i = 0; i < count; i++) {                                                       \
            union {                                                                                \
                uint##width##_t bits;                                                              \
                stored number;                                                                     \
            } one;                                                                                 \
            memcpy(&one, (const char *)numbers + i * sizeof one, sizeof one);                      \
            if (type.swapped)                                                                      \
                one.bits = swap##width(one.bits);                                                  \
            values[i] = to_float(one.number);                                                      \
        }

void numbers_to_float(float *values, const void *numbers, struct number_type type, size_t count)
{
    CONVERT('b', 8, uint8_t, (bool))
    CONVERT('u', 8, uint8_t, (float))
    CONVERT('i', 8, int8_t, (float))
    CONVERT('u', 16, uint16_t, (float))
    CONVERT('i', 16, int16_t, (float))
    CONVERT('f', 16, uint16_t, from_half)
    CONVERT('u', 32, uint32_t, (float))
    CONVERT('i', 32, int32_t, (float))
    CONVERT('f', 32, float, (float))
    CONVERT('u', 64, uint64_t, (float))
    CONVERT('i', 64, int64_t, (float))
    CONVERT('f', 64, double, (float))
}
