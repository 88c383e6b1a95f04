#include "camera/chunks.h"

#include "base/core/common.h"

#include <endian.h>
#include <string.h>

#define TAG_BYTES 8
#define ALIGNMENT 4

static size_t length_before(const uint8_t *bytes, size_t end)
{
    uint32_t length;
    memcpy(&length, bytes + end - sizeof length, sizeof length);
    return be32toh(length);
}

/* A chunk may be rounded up. With a byte or more for each row, its rows might be padded. */
static bool suits(const struct wire_layout *layout, size_t length)
{
    size_t needed = wire_bytes(layout);
    return length >= needed && length - needed < (size_t)GREATER(layout->height, ALIGNMENT);
}

struct image_chunk chunks_find_image(const struct wire_layout *layout, const uint8_t *bytes,
                                     size_t size)
{
    if (size == wire_bytes(layout)) /* some cameras send the bare image as this type */
        return (struct image_chunk){0, size, size};
    struct image_chunk image = {0};
    int found = 0;
    size_t end = size;
    while (end >= TAG_BYTES && length_before(bytes, end) <= end - TAG_BYTES) {
        size_t length = length_before(bytes, end), start = end - TAG_BYTES - length;
        if (suits(layout, length)) {
            image = (struct image_chunk){start, length, end};
            found++;
        }
        end = start;
    }
    return found == 1 && end == 0 ? image : (struct image_chunk){0};
}

bool chunks_confirm_image(const struct image_chunk *image, const uint8_t *bytes, size_t size)
{
    bool bare = image->end == image->length;
    return image->length && size >= image->end &&
           (bare ? size == image->end : length_before(bytes, image->end) == image->length);
}
