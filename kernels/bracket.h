/* Finds the light of a given rank in a box by bisection, for the CPU and the GPU alike. Light is
 * never negative, so its bits are ordered as integers. Each pass over the box moves a bound on to
 * the nearest pixel's light, so the two soon meet. */
#pragma once

#include "kernels/both.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Of the differences between each pixel's bits and the middle's, which wrap round for fainter
 * pixels: the least leads to the nearest that is not fainter, and the most to the nearest that is.
 */
struct tally {
    uint32_t least, most, fainter;
};

/* The light that is looked for lies between these, and has `rank` pixels before it when the
 * faintest come first. */
struct bracket {
    float low, high;
    uint32_t rank;
};

CPU_AND_GPU uint32_t bits_of(float light)
{
    uint32_t bits;
    memcpy(&bits, &light, sizeof bits);
    return bits;
}

CPU_AND_GPU float light_of(uint32_t bits)
{
    float light;
    memcpy(&light, &bits, sizeof light);
    return light;
}

CPU_AND_GPU uint32_t bracket_middle(struct bracket bracket)
{
    float middle = bracket.low + (bracket.high - bracket.low) / 2;
    return bits_of(middle > bracket.low ? middle : bracket.high);
}

CPU_AND_GPU struct tally tally_of(float light, uint32_t middle)
{
    uint32_t difference = bits_of(light) - middle;
    struct tally tally = {difference, difference, difference >> 31};
    return tally;
}

CPU_AND_GPU struct tally tally_join(struct tally a, struct tally b)
{
    struct tally tally = {a.least < b.least ? a.least : b.least, a.most > b.most ? a.most : b.most,
                          a.fainter + b.fainter};
    return tally;
}

/* Without branches, so that a loop over boxes is vectorised. Bounds that have met stay. */
CPU_AND_GPU struct bracket bracket_narrow(struct bracket bracket, struct tally tally)
{
    uint32_t middle = bracket_middle(bracket);
    uint32_t nearest = middle + (tally.fainter <= bracket.rank ? tally.least : tally.most);
    bool open = bracket.low < bracket.high;
    bool raises = open & (tally.fainter <= bracket.rank + 1);
    bool lowers = open & (tally.fainter >= bracket.rank);
    bracket.low = raises ? light_of(nearest) : bracket.low;
    bracket.high = lowers ? light_of(nearest) : bracket.high;
    return bracket;
}
