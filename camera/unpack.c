#include "camera/unpack.h"

#include "base/core/common.h"
#include "base/core/pixel.h"

#include <string.h>
#include <strings.h>

/* Each takes `count` pixels from the `first` on. */

static void copy_8(void *pixels, const uint8_t *bytes, size_t first, size_t count)
{
    memcpy(pixels, bytes + first, count);
}

static void copy_16(void *pixels, const uint8_t *bytes, size_t first, size_t count)
{
    memcpy(pixels, bytes + 2 * first, 2 * count);
}

static void swap_16(void *pixels, const uint8_t *bytes, size_t first, size_t count)
{
    uint16_t *restrict out = pixels;
    const uint8_t *restrict in = bytes + 2 * first;
    for (size_t i = 0; i < count; i++)
        out[i] = in[2 * i] << 8 | in[2 * i + 1];
}

/* Lowest bit first. A pixel of 10 or 12 bits always lies in exactly two bytes. */
static inline uint16_t pick_bits(const uint8_t *bytes, size_t pixel, int bits)
{
    size_t bit = pixel * bits;
    return (bytes[bit / 8] | bytes[bit / 8 + 1] << 8) >> bit % 8 & ((1 << bits) - 1);
}

/* The older packing gives a pair's first pixel its high bits first. */
static inline uint16_t pick_12_packed(const uint8_t *bytes, size_t pixel)
{
    const uint8_t *pair = bytes + pixel / 2 * 3;
    return pixel % 2 ? pick_bits(pair, 1, 12) : pair[0] << 4 | (pair[1] & 15);
}

static inline uint16_t pick(const uint8_t *bytes, size_t pixel, int bits, bool older)
{
    return older ? pick_12_packed(bytes, pixel) : pick_bits(bytes, pixel, bits);
}

/* Four pixels fill whole bytes, so within such a group every shift is a constant. */
static inline void unpack_groups(uint16_t *restrict out, const uint8_t *restrict bytes,
                                 size_t pixel, size_t end, int bits, bool older)
{
    for (; pixel < end && pixel % 4; pixel++)
        *out++ = pick(bytes, pixel, bits, older);
    for (const uint8_t *group = bytes + pixel * bits / 8; pixel + 4 <= end;
         pixel += 4, group += bits / 2)
        for (size_t i = 0; i < 4; i++)
            *out++ = pick(group, i, bits, older);
    for (; pixel < end; pixel++)
        *out++ = pick(bytes, pixel, bits, older);
}

static void unpack_10p(void *pixels, const uint8_t *bytes, size_t first, size_t count)
{
    unpack_groups(pixels, bytes, first, first + count, 10, false);
}

static void unpack_12p(void *pixels, const uint8_t *bytes, size_t first, size_t count)
{
    unpack_groups(pixels, bytes, first, first + count, 12, false);
}

static void unpack_12_packed(void *pixels, const uint8_t *bytes, size_t first, size_t count)
{
    unpack_groups(pixels, bytes, first, first + count, 12, true);
}

static const struct wire_format formats[] = {
    {"Mono8", 0x01080001, 8, 8, AORTC_PIXEL_U8, copy_8},
    {"Mono10", 0x01100003, 10, 16, AORTC_PIXEL_U16, copy_16},
    {"Mono12", 0x01100005, 12, 16, AORTC_PIXEL_U16, copy_16},
    {"Mono14", 0x01100025, 14, 16, AORTC_PIXEL_U16, copy_16},
    {"Mono16", 0x01100007, 16, 16, AORTC_PIXEL_U16, copy_16},
    {"Mono10p", 0x010a0046, 10, 10, AORTC_PIXEL_U16, unpack_10p},
    {"Mono12p", 0x010c0047, 12, 12, AORTC_PIXEL_U16, unpack_12p},
    {"Mono12Packed", 0x010c0006, 12, 12, AORTC_PIXEL_U16, unpack_12_packed},
};

const struct wire_format *wire_format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

const struct wire_format *wire_format_coded(uint32_t code)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].code == code)
            return &formats[i];
    return NULL;
}

/* From one row to the next. */
static size_t stride_bits(const struct wire_layout *layout)
{
    size_t bits = (size_t)layout->width * layout->format->bits;
    return layout->padding ? 8 * (DIVIDE_UP(bits, 8) + layout->padding) : bits;
}

size_t wire_bytes(const struct wire_layout *layout)
{
    return DIVIDE_UP(stride_bits(layout) * layout->height, 8);
}

int wire_rows(const struct wire_layout *layout, size_t bytes)
{
    return (int)LESSER(8 * bytes / stride_bits(layout), (size_t)layout->height);
}

void wire_unpack(const struct wire_layout *layout, const uint8_t *bytes, int first_row, int end_row,
                 void *pixels)
{
    const struct wire_format *format = layout->format;
    size_t width = layout->width;
    size_t row_bytes = width * pixel_bytes((enum pixel_format)format->unpacked);
    wire_unpacker *unpack = layout->big_endian && format->bits == 16 ? swap_16 : format->unpack;
    char *out = pixels;
    if (!layout->padding)
        unpack(out + first_row * row_bytes, bytes, first_row * width,
               (end_row - first_row) * width);
    else
        for (int row = first_row; row < end_row; row++)
            unpack(out + row * row_bytes, bytes + row * (stride_bits(layout) / 8), 0, width);
}
