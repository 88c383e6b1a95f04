/* GenICam's monochrome pixel formats, and how their bytes become the host's pixels. */
#pragma once

#include "camera/aortc_camera.h"

#include <stdbool.h>

typedef void wire_unpacker(void *pixels, const uint8_t *bytes, size_t first, size_t count);

struct wire_format {
    const char *name;
    uint32_t code;
    int depth, bits; /* that a pixel has, and that it takes on the wire */
    enum aortc_pixel_format unpacked;
    wire_unpacker *unpack;
};

#define WIRE_FORMAT_NAMES "Mono8, Mono10, Mono12, Mono14, Mono16, Mono10p, Mono12p or Mono12Packed"

/* NULL for any other. Names ignore case. */
const struct wire_format *wire_format_named(const char *name);
const struct wire_format *wire_format_coded(uint32_t code);

/* Padded rows each begin on a byte. Without padding the pixels run on from row to row, so a packed
 * row may begin within a byte. */
struct wire_layout {
    const struct wire_format *format;
    int width, height;
    size_t padding;  /* bytes after each row */
    bool big_endian; /* of the formats that take 16 bits */
};

/* The frame's bytes, with all its padding. */
size_t wire_bytes(const struct wire_layout *layout);

/* How many rows the frame's first `bytes` hold, each with its padding. */
int wire_rows(const struct wire_layout *layout, size_t bytes);

/* Writes rows `first_row` up to `end_row` to their place in `pixels`. Real-time safe. */
void wire_unpack(const struct wire_layout *layout, const uint8_t *bytes, int first_row, int end_row,
                 void *pixels);
