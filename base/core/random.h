/* Seeded pseudo-random numbers (SplitMix64), the same on every machine. */
#pragma once

#include <stdint.h>

struct random {
    uint64_t state; /* start it at the seed */
};

static inline uint64_t random_bits(struct random *random)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* From `low` up to, but not including, `high`. */
static inline double random_uniform(struct random *random, double low, double high)
{
    return low + (high - low) * (double)(random_bits(random) >> 11) * 0x1p-53;
}

/* From 0 to `count` - 1. */
static inline int random_below(struct random *random, int count)
{
    return (int)((random_bits(random) >> 32) * (uint64_t)count >> 32);
}
