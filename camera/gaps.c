#include "camera/gaps.h"

#include "base/core/common.h"
#include "base/core/random.h"
#include "base/os/memory.h"
#include "camera/gvsp.h"

#include <stdlib.h>
#include <string.h>

#define COINCIDENCES 4 /* last bytes of a packet that may equal the blank's by chance */

bool gaps_create(struct gaps *gaps, size_t room)
{
    *gaps = (struct gaps){.blank = memory_zeroed(room, 1), .room = room};
    struct random random = {1};
    for (size_t i = 0; gaps->blank && i < room; i++)
        gaps->blank[i] = 1 + random_below(&random, UINT8_MAX - 1); /* pixels are often 0 or 255 */
    return gaps->blank;
}

void gaps_destroy(struct gaps *gaps)
{
    free(gaps->blank);
}

void gaps_restart(struct gaps *gaps, size_t packet_size)
{
    gaps->packet_size = packet_size;
    gaps->stride = gaps->step = 0;
}

void gaps_wipe(const struct gaps *gaps, uint8_t *buffer, struct gaps_stain stain)
{
    memcpy(buffer + stain.begin, gaps->blank + stain.begin, stain.end - stain.begin);
}

static bool is_blank(const struct gaps *gaps, const uint8_t *buffer, size_t begin, size_t length)
{
    return memcmp(buffer + begin, gaps->blank + begin, LESSER(length, gaps->room - begin)) == 0;
}

static size_t end_of(size_t size, size_t stride, size_t step)
{
    return step ? size + (size - 1) / step * (stride - step) : size;
}

/* If the guess is wrong, some bytes of the frame lie where it has none: in one of its gaps, or
 * within a packet of its end. */
static bool fits(const struct gaps *gaps, const uint8_t *buffer, size_t size, size_t stride,
                 size_t step)
{
    size_t end = end_of(size, stride, step);
    if (end >= gaps->room)
        return false;
    for (size_t gap = step; step && gap < end; gap += stride)
        if (!is_blank(gaps, buffer, gap, stride - step))
            return false;
    return is_blank(gaps, buffer, end, gaps->packet_size);
}

/* The first packet's end suggests the step. Aravis does not say which header the packets had. */
static bool search(struct gaps *gaps, const uint8_t *buffer, size_t size)
{
    static const size_t headers[] = {GVSP_HEADER_BYTES, GVSP_EXTENDED_HEADER_BYTES};
    struct gaps found = *gaps;
    found.stride = found.step = 0;
    int count = fits(gaps, buffer, size, 0, 0);
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        size_t stride = gaps->packet_size - GVSP_IP_UDP_BYTES - headers[i];
        size_t least = LESSER(stride, gaps->room);
        while (least > 1 && is_blank(gaps, buffer, least - 1, 1))
            least--;
        for (size_t step = least; step <= least + COINCIDENCES && step < LESSER(stride, size);
             step++)
            if (fits(gaps, buffer, size, stride, step)) {
                found.stride = stride;
                found.step = step;
                count++;
            }
    }
    if (count == 1)
        *gaps = found;
    return count == 1;
}

bool gaps_close(struct gaps *gaps, uint8_t *buffer, size_t size, size_t least,
                struct gaps_stain *stain)
{
    *stain = (struct gaps_stain){0, gaps->room};
    if (size < least ||
        (!fits(gaps, buffer, size, gaps->stride, gaps->step) && !search(gaps, buffer, size)))
        return false;
    size_t stride = gaps->stride, step = gaps->step;
    for (size_t to = step, from = stride; step && to < size; to += step, from += stride)
        memmove(buffer + to, buffer + from, LESSER(step, size - to));
    *stain = (struct gaps_stain){step ? 0 : least, end_of(size, stride, step)};
    return true;
}
