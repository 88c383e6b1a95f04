/* GigE Vision stream packets, written out byte by byte apart from the receiver's own code. */
#pragma once

#include "tests/support/datagram.h"

#include <stdbool.h>
#include <string.h>

enum { PACKET_LEADER = 1, PACKET_TRAILER = 2, PACKET_PAYLOAD = 3 };

/* One frame as its camera sends it. */
struct block {
    uint64_t id;
    bool extended;
    uint32_t code;
    int width, height, padding;
    size_t step; /* bytes of a full payload */
    const uint8_t *bytes;
    size_t size;
    bool chunked; /* its leader then describes no image */
};

static inline void packet_put(struct datagram *packet, int bytes, uint64_t value)
{
    for (int i = bytes - 1; i >= 0; i--)
        packet->bytes[packet->size++] = value >> 8 * i;
}

/* Writes the tag that follows a chunk of this length, and returns where the next begins. */
static inline uint8_t *chunk_close(uint8_t *start, size_t length)
{
    const uint8_t tag[8] = {0xa5, 0xa5, 0xa5, 0xa5, 0, 0, length >> 8, length};
    return (uint8_t *)memcpy(start + length, tag, sizeof tag) + sizeof tag;
}

static inline size_t block_packet_size(const struct block *block)
{
    return 28 + (block->extended ? 20 : 8) + block->step;
}

/* The index of the trailer. The leader's is 0. */
static inline size_t block_last(const struct block *block)
{
    return (block->size + block->step - 1) / block->step + 1;
}

static inline void packet_put_header(struct datagram *packet, const struct block *block, int kind,
                                     size_t index)
{
    packet->size = 0;
    packet_put(packet, 2, 0);
    packet_put(packet, 2, block->extended ? 0 : block->id);
    packet_put(packet, 1, kind | (block->extended ? 0x80 : 0));
    packet_put(packet, 3, block->extended ? 0 : index);
    if (block->extended) {
        packet_put(packet, 8, block->id);
        packet_put(packet, 4, index);
    }
}

static inline void block_packet(const struct block *block, size_t index, struct datagram *packet)
{
    if (index == 0) {
        packet_put_header(packet, block, PACKET_LEADER, index);
        packet_put(packet, 4, block->chunked ? 4 : 1); /* the payload's type */
        packet_put(packet, 8, 0);
        if (block->chunked)
            return;
        packet_put(packet, 4, block->code);
        packet_put(packet, 4, block->width);
        packet_put(packet, 4, block->height);
        packet_put(packet, 8, 0);
        packet_put(packet, 2, block->padding);
        packet_put(packet, 2, 0);
    } else if (index == block_last(block)) {
        packet_put_header(packet, block, PACKET_TRAILER, index);
        packet_put(packet, 4, 1);
        packet_put(packet, 4, block->height);
    } else {
        packet_put_header(packet, block, PACKET_PAYLOAD, index);
        for (size_t at = (index - 1) * block->step; at < index * block->step && at < block->size;
             at++)
            packet_put(packet, 1, block->bytes[at]);
    }
}
