#include "camera/coverage.h"

#include "base/core/common.h"
#include "base/os/memory.h"

#include <stdlib.h>
#include <string.h>

bool coverage_create(struct coverage *coverage, size_t max_bytes)
{
    *coverage =
        (struct coverage){.bits = memory_zeroed(DIVIDE_UP(max_bytes, 64), sizeof(uint64_t))};
    return coverage->bits;
}

void coverage_destroy(struct coverage *coverage)
{
    free(coverage->bits);
}

void coverage_clear(struct coverage *coverage)
{
    memset(coverage->bits, 0, DIVIDE_UP(coverage->reach, 64) * sizeof *coverage->bits);
    coverage->prefix = coverage->reach = 0;
}

static void set_bits(uint64_t *bits, size_t begin, size_t end)
{
    while (begin < end) {
        size_t count = LESSER(end - begin, 64 - begin % 64);
        bits[begin / 64] |= UINT64_MAX >> (64 - count) << begin % 64;
        begin += count;
    }
}

/* Takes in the pieces that were waiting beyond a gap which has now closed. */
static void extend_prefix(struct coverage *coverage)
{
    while (coverage->prefix < coverage->reach) {
        size_t bit = coverage->prefix % 64;
        uint64_t missing = ~coverage->bits[coverage->prefix / 64] >> bit;
        coverage->prefix += missing ? (size_t)__builtin_ctzll(missing) : 64 - bit;
        if (missing)
            return;
    }
}

void coverage_add(struct coverage *coverage, size_t begin, size_t end)
{
    if (begin > coverage->prefix) {
        set_bits(coverage->bits, begin, end);
        coverage->reach = GREATER(coverage->reach, end);
    } else if (end > coverage->prefix) {
        coverage->prefix = end;
        extend_prefix(coverage);
    }
}

bool coverage_has(const struct coverage *coverage, size_t byte)
{
    return byte < coverage->prefix || (coverage->bits[byte / 64] >> byte % 64 & 1);
}
