#include "camera/byte_order.h"

#include "base/core/common.h"

#include <byteswap.h>
#include <stdlib.h>
#include <string.h>

#define FEWEST_STEPS 48 /* between neighbours, on which a verdict may rest */
/* Ten bits at the top of the word, in a frame as rough as can be, look 3.2 times smoother when
 * swapped, since their low byte has only four values. */
#define SMOOTHER 4

bool byte_order_model_is_big(const char *model)
{
    static const char *const models[] = {"BFLY-PGE-31S4M", "BFLY-PGE-14S2C", "A320G"};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (strstr(model, models[i]))
            return true;
    return false;
}

struct roughness {
    int64_t as_read, swapped;
    int steps;
    unsigned bits;
};

static void add_step(struct roughness *roughness, uint16_t from, uint16_t to)
{
    roughness->as_read += abs(from - to);
    roughness->swapped += abs(bswap_16(from) - bswap_16(to));
    roughness->steps += from != to;
    roughness->bits |= from | to;
}

/* Neighbours differ mostly in their low bytes, so the wrong order makes a picture far rougher. */
enum byte_order_verdict byte_order_judge(const struct wire_layout *layout, const uint16_t *pixels,
                                         size_t samples)
{
    struct roughness roughness = {0};
    size_t width = layout->width, count = width * (layout->height - 1);
    size_t stride = count / samples + 1;
    stride += stride > 1 && width % stride == 0; /* or only a few columns would be seen */
    for (size_t i = 0; i < count; i += stride) {
        add_step(&roughness, pixels[i], pixels[i + 1]);
        add_step(&roughness, pixels[i], pixels[i + width]);
    }
    if (roughness.steps < FEWEST_STEPS)
        return BYTE_ORDER_UNTOLD;
    if (!(roughness.bits & 0x00ff))
        return roughness.bits >> layout->format->depth ? BYTE_ORDER_SWAPPED : BYTE_ORDER_DOUBTFUL;
    if (!(roughness.bits & 0xff00)) /* the same doubt, from the likelier side */
        return BYTE_ORDER_UNTOLD;
    if (SMOOTHER * roughness.swapped < roughness.as_read)
        return BYTE_ORDER_SWAPPED;
    return SMOOTHER * roughness.as_read < roughness.swapped ? BYTE_ORDER_RIGHT : BYTE_ORDER_UNTOLD;
}
