/* The byte order of 16-bit pixels. GenICam says little-endian, and some cameras send big-endian
 * without a word. */
#pragma once

#include "camera/unpack.h"

enum byte_order { BYTE_ORDER_AUTO, BYTE_ORDER_LITTLE, BYTE_ORDER_BIG };

/* Whether this model is known to send its Mono16 big-endian. */
bool byte_order_model_is_big(const char *model);

enum byte_order_verdict {
    BYTE_ORDER_UNTOLD, /* the frame is too plain, or too rough */
    BYTE_ORDER_RIGHT,
    BYTE_ORDER_SWAPPED,
    BYTE_ORDER_DOUBTFUL, /* all are multiples of 256: dim and swapped, or 8 bits scaled up */
};

#define BYTE_ORDER_SAMPLES 2048 /* for a verdict to act on */
#define BYTE_ORDER_GLANCE 64    /* for whether a frame is worth that */

/* Of pixels as they were unpacked, from about so many of them. Real-time safe. */
enum byte_order_verdict byte_order_judge(const struct wire_layout *layout, const uint16_t *pixels,
                                         size_t samples);
