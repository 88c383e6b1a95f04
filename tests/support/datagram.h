/* The UDP wire format, written out byte by byte apart from the drivers' own structures. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PIXEL_HEADER_BYTES 24

struct datagram {
    size_t size;
    uint8_t bytes[65000];
};

static inline void datagram_put(struct datagram *datagram, size_t at, int bytes, uint64_t value)
{
    for (int i = 0; i < bytes; i++)
        datagram->bytes[at + i] = value >> 8 * i;
}

static inline uint64_t datagram_get(const struct datagram *datagram, size_t at, int bytes)
{
    uint64_t value = 0;
    for (int i = 0; i < bytes; i++)
        value |= (uint64_t)datagram->bytes[at + i] << 8 * i;
    return value;
}

/* Carries the bytes of `frame` from `begin` up to `end`. */
static inline void datagram_of_pixels(struct datagram *datagram, int format, uint64_t number,
                                      const void *frame, size_t frame_bytes, size_t begin,
                                      size_t end)
{
    memcpy(datagram->bytes, "AOPX\1", 6);
    datagram_put(datagram, 6, 2, format);
    datagram_put(datagram, 8, 8, number);
    datagram_put(datagram, 16, 4, begin);
    datagram_put(datagram, 20, 4, frame_bytes);
    memcpy(datagram->bytes + PIXEL_HEADER_BYTES, (const char *)frame + begin, end - begin);
    datagram->size = PIXEL_HEADER_BYTES + end - begin;
}
