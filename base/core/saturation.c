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

/* Counters as narrow as the usual pixels, so that as many fit in a vector. */
#define COUNT_FROM(type, lowest)                                                                   \
    {                                                                                              \
        for (size_t first = 0; first < count; first += 0x8000) {                                   \
            uint16_t some = 0;                                                                     \
            for (size_t i = first; i < LESSER(first + 0x8000, count); i++)                         \
                some += ((const type *)pixels)[i] >= (type)level;                                  \
            saturated += some;                                                                     \
        }                                                                                          \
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

static float brightest_of(struct pixel_rows rows)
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

void saturation_take(struct saturation_tally *tally, struct pixel_rows rows, float stated)
{
    float brightest = brightest_of(rows), level = level_of(rows.own_format, stated);
    if (brightest > tally->brightest)
        *tally = (struct saturation_tally){brightest, tally->at_level, 0};
    if (brightest >= level)
        tally->at_level += count_rows(rows, level);
    else if (!(stated > 0) && brightest == tally->brightest &&
             saturation_is_full_scale(brightest, FEWEST_BITS))
        tally->at_full_scale += count_rows(rows, brightest);
}

unsigned saturation_count(struct saturation *saturation, struct saturation_tally frame)
{
    bool again = frame.brightest == saturation->highest && saturation->age == 0;
    if (frame.brightest >= saturation->highest || ++saturation->age > MEMORY_FRAMES)
        *saturation = (struct saturation){.highest = frame.brightest};
    if (frame.at_level || frame.brightest < saturation->highest)
        return frame.at_level;
    return frame.at_full_scale > 1 || again ? frame.at_full_scale : 0; /* one, once, is chance */
}
