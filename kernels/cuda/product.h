/* How the host sees that a product has come from the GPU. Before a job it fills the pinned buffer
 * with a NaN that the GPU's arithmetic never makes. Each value then shows its own arrival, so there
 * is no fence and no flag to wait for, and only four bytes need to arrive whole. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRODUCT_PENDING 0xffffffffU

/* Values come in pieces, each padded to whole cache lines. */
struct product_inbox {
    uint32_t *words; /* pinned */
    float *values;   /* the pieces without their padding, with room for the last one's */
    int pieces, piece_values, piece_words;
    int taken; /* pieces */
};

static inline size_t product_inbox_bytes(const struct product_inbox *inbox)
{
    return (size_t)inbox->pieces * inbox->piece_words * sizeof *inbox->words;
}

void product_expect(struct product_inbox *inbox);

/* Copies out the pieces that have come, and returns whether that is all of them. */
bool product_take(struct product_inbox *inbox);
