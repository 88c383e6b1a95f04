/* How the host sees that a product has come from the GPU. Before a job it fills the pinned buffer
 * with a NaN that the GPU's arithmetic never makes. Each value then shows its own arrival, so there
 * is no fence and no flag to wait for, and only four bytes need to arrive whole. */
#pragma once

#include "base/core/common.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRODUCT_PENDING 0xffffffffU
#define PRODUCT_LINE_WORDS 16

/* Pinned words that the host polls. The type is never completed, so a kernel can write them only
 * through ordering.cuh: a plain store may be split, repeated or held back. */
struct polled_words;

/* Values come in pieces, each padded to whole cache lines. */
struct product_inbox {
    struct polled_words *words;
    float *values; /* the pieces without their padding, with room for the last one's */
    int pieces, piece_values, piece_words;
    int taken; /* pieces */
};

static inline void product_inbox_shape(struct product_inbox *inbox, int pieces, int piece_values)
{
    inbox->pieces = pieces;
    inbox->piece_values = piece_values;
    inbox->piece_words = ROUND_UP(piece_values, PRODUCT_LINE_WORDS);
}

static inline size_t product_inbox_bytes(const struct product_inbox *inbox)
{
    return (size_t)inbox->pieces * inbox->piece_words * sizeof(uint32_t);
}

static inline uint32_t polled_acquire(const struct polled_words *words, size_t index)
{
    return __atomic_load_n((const uint32_t *)words + index, __ATOMIC_ACQUIRE);
}

void product_expect(struct product_inbox *inbox);

/* Copies out the pieces that have come, and returns whether that is all of them. */
bool product_take(struct product_inbox *inbox);
