#include "base/telemetry/telemetry.h"

#include "base/core/pixel.h"

#include <stdlib.h>

size_t telemetry_pixels_bytes(struct ring_geometry size, uint32_t format)
{
    return sizeof(struct telemetry_pixels) + (size_t)size.width * size.height * pixel_bytes(format);
}

struct telemetry_pixels *telemetry_copy_pixels(const struct ring *ring, uint64_t index)
{
    struct telemetry_pixels heading;
    if (ring_read(ring, index, &heading, sizeof heading) != RING_OK)
        return NULL;
    size_t bytes = telemetry_pixels_bytes(ring_geometry(ring), heading.format);
    struct telemetry_pixels *copy = malloc(bytes);
    if (copy && ring_read(ring, index, copy, bytes) == RING_OK)
        return copy;
    free(copy);
    return NULL;
}
