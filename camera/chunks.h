/* Finds the image in a payload of GenICam chunks. Each chunk is followed by a tag: its id and its
 * length, as big-endian words. Ids are the vendor's, so the image is known by its length. */
#pragma once

#include "camera/unpack.h"

struct image_chunk {
    size_t start, length; /* a length of 0 is no image */
    size_t end;           /* after its tag, if it has one */
};

/* For a whole payload. One with two chunks that could be the image has none. */
struct image_chunk chunks_find_image(const struct wire_layout *layout, const uint8_t *bytes,
                                     size_t size);

/* Whether the first `size` bytes of another payload have all of the image, in the same place. */
bool chunks_confirm_image(const struct image_chunk *image, const uint8_t *bytes, size_t size);
