#include "kernels/cuda/product.h"

#include "base/common.h"

#include <string.h>

void product_expect(struct product_inbox *inbox)
{
    memset(inbox->words, PRODUCT_PENDING & 0xff, product_inbox_bytes(inbox));
    inbox->taken = 0;
}

/* Each word is read once, so the one that is checked is the one that is kept. A piece's padding is
 * overwritten by the next piece. */
VECTORISED static int take_pieces(float *restrict product, const uint32_t *restrict words,
                                  struct product_inbox inbox)
{
    size_t piece = inbox.taken;
    for (; piece < (size_t)inbox.pieces; piece++) {
        uint32_t largest = 0;
        for (int i = 0; i < inbox.piece_words; i++) {
            uint32_t word = words[piece * inbox.piece_words + i];
            memcpy(&product[piece * inbox.piece_values + i], &word, sizeof word);
            largest = GREATER(largest, word);
        }
        if (largest == PRODUCT_PENDING)
            break;
    }
    return (int)piece;
}

bool product_take(struct product_inbox *inbox)
{
    /* One word is watched until it comes: lines that are read too soon must be fetched twice. */
    size_t watched = inbox->taken;
    if (inbox->taken < inbox->pieces && __atomic_load_n(&inbox->words[watched * inbox->piece_words],
                                                        __ATOMIC_ACQUIRE) != PRODUCT_PENDING)
        inbox->taken = take_pieces(inbox->values, inbox->words, *inbox);
    return inbox->taken == inbox->pieces;
}
