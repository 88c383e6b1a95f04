/* Numbers as files store them. */
#pragma once

#include "base/core/pixel.h"

#include <stdbool.h>
#include <stdint.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct number_type {
    char kind;    /* b, i, u or f, as in numpy */
    size_t bytes; /* 1, 2, 4 or 8 */
    bool swapped; /* against the host's byte order */
};

#define NUMBER_FLOAT ((struct number_type){'f', sizeof(float), false})

/* The narrowest that holds the type, else PIXEL_F32. */
enum pixel_format number_format(struct number_type type);

void numbers_to_float(float *values, const void *numbers, struct number_type type, size_t count);
