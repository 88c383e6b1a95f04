#include "rtc/loop/pool.h"

/* Three slot numbers in one word, so that one exchange moves a slot between them. */
union holders {
    struct {
        uint8_t offered, waiting, claimed, unused;
    };
    uint32_t word;
};

void pool_init(struct pool *pool)
{
    union holders nobody = {{POOL_NO_SLOT, POOL_NO_SLOT, POOL_NO_SLOT, 0}};
    atomic_init(&pool->holders, nobody.word);
}

static union holders read_holders(struct pool *pool)
{
    return (union holders){.word = atomic_load(&pool->holders)};
}

static bool replace_holders(struct pool *pool, union holders *before, union holders after)
{
    return atomic_compare_exchange_weak(&pool->holders, &before->word, after.word);
}

bool pool_is_free(struct pool *pool, int slot)
{
    union holders holders = read_holders(pool);
    return slot != holders.waiting && slot != holders.claimed;
}

int pool_free_slot(struct pool *pool)
{
    union holders holders = read_holders(pool);
    int slot = 0;
    while (slot == holders.waiting || slot == holders.claimed)
        slot++;
    return slot;
}

void pool_offer(struct pool *pool, int slot)
{
    atomic_store_explicit(&pool->slots[slot].fate, POOL_FILLING, memory_order_relaxed);
    union holders before = read_holders(pool), after;
    do {
        after = before;
        after.offered = (uint8_t)slot;
    } while (!replace_holders(pool, &before, after));
}

bool pool_end(struct pool *pool, int slot, const struct pool_frame *frame)
{
    if (frame)
        pool->slots[slot].frame = *frame;
    atomic_store_explicit(&pool->slots[slot].fate, frame ? POOL_WHOLE : POOL_BROKEN,
                          memory_order_release);
    union holders before = read_holders(pool), after;
    do {
        if (before.offered != slot)
            return false; /* claimed already */
        after = before;
        after.offered = POOL_NO_SLOT;
        after.waiting = frame ? (uint8_t)slot : before.waiting;
    } while (!replace_holders(pool, &before, after));
    return frame && before.waiting != POOL_NO_SLOT;
}

int pool_claim(struct pool *pool)
{
    union holders before = read_holders(pool), after;
    do {
        after = before;
        uint8_t *source = before.waiting != POOL_NO_SLOT ? &after.waiting : &after.offered;
        after.claimed = *source;
        *source = POOL_NO_SLOT;
    } while (after.word != before.word && !replace_holders(pool, &before, after));
    return after.claimed;
}
