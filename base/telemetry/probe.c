#include "base/telemetry/probe.h"

#include "base/core/common.h"
#include "base/core/random.h"

#include <string.h>

#define WORD 32

/* The upper half of SplitMix64's output for that seed. */
static uint32_t signs_of(uint32_t number, uint32_t word)
{
    return (uint32_t)(random_bits(&(struct random){(uint64_t)number << 32 | word}) >> 32);
}

VECTORISED static void add_signs(float *restrict sum, const float *shape, uint32_t count,
                                 uint32_t number, float size)
{
    for (uint32_t first = 0; first < count; first += WORD) {
        uint32_t signs = signs_of(number, first / WORD), left = LESSER(count - first, WORD);
        float word[WORD];
        for (uint32_t i = 0; i < WORD; i++)
            word[i] = size * (float)(1 - 2 * (int32_t)(signs >> i & 1));
        for (size_t i = 0; i < left; i++)
            sum[first + i] = shape[first + i] + word[i];
    }
}

void probe_add(struct probe_mark probe, float *sum, const float *shape, int actuators)
{
    uint32_t first = LESSER(probe.first, (uint32_t)actuators);
    uint32_t count = LESSER(probe.count, actuators - first), end = first + count;
    memcpy(sum, shape, first * sizeof *sum);
    add_signs(sum + first, shape + first, count, probe.number, probe.size);
    memcpy(sum + end, shape + end, (actuators - end) * sizeof *sum);
}
