#include "base/core/saturation.h"

#include "base/core/common.h"

#include <math.h>
#include <stdint.h>

#define MEMORY_FRAMES 4096 /* a camera may be switched to fewer bits */
#define FEWEST_BITS 10     /* of a camera that is not known to have fewer */

#define FOR_FORMAT(format, DO)                                                                     \
    if ((format) == PIXEL_F32)                                                                     \
        DO(float, -INFINITY)                                                                       \
    else if ((format) == PIXEL_U8)                                                                 \
        DO(uint8_t, 0)                                                                             \
    else if ((format) == PIXEL_U16)                                                                \
        DO(uint16_t, 0)                                                                            \
    else                                                                                           \
        DO(int16_t, INT16_MIN)

#define COUNT_FROM(type, lowest)                                                                   \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            saturated += ((const type *)pixels)[i] >= (type)level;                                 \
    }

VECTORISED static unsigned count_from(const void *pixels, enum pixel_format format, size_t count,
                                      float level)
{
    unsigned saturated = 0;
    FOR_FORMAT(format, COUNT_FROM)
    return saturated;
}

#define FIND_MOST(type, lowest)                                                                    \
    {                                                                                              \
        type most = (lowest);                                                                      \
        for (size_t i = 0; i < count; i++)                                                         \
            most = GREATER(((const type *)pixels)[i], most);                                       \
        return most;                                                                               \
    }

VECTORISED static float most_of(const void *pixels, enum pixel_format format, size_t count)
{
    FOR_FORMAT(format, FIND_MOST)
}

static const void *row_of(struct pixel_rows rows, int row)
{
    return (const char *)rows.pixels + row * rows.pitch * pixel_bytes(rows.format);
}

/* Rows without gaps between them are one long row. */
static struct pixel_rows merged(struct pixel_rows rows)
{
    if (rows.pitch == rows.width)
        rows.width *= rows.count, rows.count = 1;
    return rows;
}

bool saturation_is_full_scale(double level, int fewest_bits)
{
    for (int bits = fewest_bits; bits <= 16; bits++)
        if (level == (1 << bits) - 1 || level == 65536 - (65536 >> bits))
            return true;
    return false;
}

float saturation_brightest(struct pixel_rows rows)
{
    float brightest = -INFINITY;
    rows = merged(rows);
    for (int row = 0; row < rows.count; row++)
        brightest = fmaxf(brightest, most_of(row_of(rows, row), rows.format, rows.width));
    return brightest;
}

static unsigned count_rows(struct pixel_rows rows, float level)
{
    unsigned count = 0;
    rows = merged(rows);
    for (int row = 0; row < rows.count; row++)
        count += count_from(row_of(rows, row), rows.format, rows.width, level);
    return count;
}

static float level_of(enum pixel_format format, float stated)
{
    static const float tops[] = {[PIXEL_U8] = UINT8_MAX,
                                 [PIXEL_U16] = UINT16_MAX,
                                 [PIXEL_F32] = INFINITY,
                                 [PIXEL_I16] = INT16_MAX};
    stated = format == PIXEL_F32 ? stated : ceilf(stated);
    return stated > 0 ? LESSER(stated, tops[format]) : tops[format];
}

unsigned saturation_count(struct saturation *saturation, struct pixel_rows frame, float brightest,
                          float stated)
{
    bool again = brightest == saturation->highest && saturation->age == 0;
    if (brightest >= saturation->highest || ++saturation->age > MEMORY_FRAMES)
        *saturation = (struct saturation){.highest = brightest};
    float level = level_of(frame.own_format, stated);
    if (brightest >= level)
        return count_rows(frame, level);
    if (stated > 0 || brightest < saturation->highest ||
        !saturation_is_full_scale(brightest, FEWEST_BITS))
        return 0;
    unsigned count = count_rows(frame, brightest);
    return count > 1 || again ? count : 0; /* one pixel, once, is chance */
}
