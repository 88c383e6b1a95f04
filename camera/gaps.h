/* Aravis puts each payload packet where it would belong if all were of the negotiated size. Shorter
 * ones leave gaps, and it tells only the sum of their sizes. So a buffer is lent full of known
 * random bytes, and those that are left show where the gaps are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gaps {
    uint8_t *blank; /* what a buffer holds when it is lent */
    size_t room;
    size_t packet_size;
    size_t stride, step; /* from packet to packet, and in each, as last found; 0 without gaps */
};

/* `room` is that of each buffer. False if out of memory. Nothing else allocates. */
bool gaps_create(struct gaps *gaps, size_t room);
void gaps_destroy(struct gaps *gaps);

/* Begins a stream. The size is GVSP_SMALLEST_PACKET or more. */
void gaps_restart(struct gaps *gaps, size_t packet_size);

/* The bytes of a buffer that must be made blank before it is lent again. */
struct gaps_stain {
    size_t begin, end;
};

void gaps_wipe(const struct gaps *gaps, uint8_t *buffer, struct gaps_stain stain);

/* Brings the `size` bytes that were received together. False unless their places are certain.
 * No sound frame is shorter than `least`, so a stream without gaps never has that much wiped. */
bool gaps_close(struct gaps *gaps, uint8_t *buffer, size_t size, size_t least,
                struct gaps_stain *stain);
