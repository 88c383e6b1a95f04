#include "kernels/cuda/product.h"

#include <string.h>

void product_expect(struct product_inbox *inbox)
{
    memset(inbox->words, PRODUCT_PENDING & 0xff, product_inbox_bytes(inbox));
    inbox->taken = 0;
}

/* C has no atomic vectors. A volatile one is read once, so the word that is checked is the one that
 * is kept. Any width that the processor has reads each word whole. */
typedef uint32_t words_at_once __attribute__((vector_size(CACHE_LINE / 2), may_alias));

/* A piece's padding is overwritten by the next piece. */
static inline __attribute__((always_inline)) bool take_piece(const struct product_inbox *inbox,
                                                             size_t piece)
{
    size_t count = inbox->piece_words * sizeof(uint32_t) / sizeof(words_at_once);
    const volatile words_at_once *from = (const words_at_once *)inbox->words + piece * count;
    char *to = (char *)&inbox->values[piece * inbox->piece_values];
    words_at_once pending = {0};
    for (size_t i = 0; i < count; i++) {
        words_at_once words = from[i];
        memcpy(to + i * sizeof words, &words, sizeof words);
        pending |= (words_at_once)(words == PRODUCT_PENDING);
    }
    uint64_t quarters[4];
    memcpy(quarters, &pending, sizeof quarters);
    return !(quarters[0] | quarters[1] | quarters[2] | quarters[3]);
}

VECTORISED bool product_take(struct product_inbox *inbox)
{
    /* One word is watched until it comes: lines that are read too soon must be fetched twice. */
    struct product_inbox copy = *inbox;
    if (copy.taken < copy.pieces &&
        polled_acquire(copy.words, (size_t)copy.taken * copy.piece_words) != PRODUCT_PENDING)
        while (copy.taken < copy.pieces && take_piece(&copy, copy.taken))
            inbox->taken = ++copy.taken;
    return copy.taken == copy.pieces;
}
