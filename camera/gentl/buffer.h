/* What a producer says of a buffer that it has filled. */
#pragma once

#include "camera/genicam/arrivals.h"
#include "camera/gentl/api.h"

struct buffer_reader {
    const struct gentl_api *api;
    gentl_handle stream;
    size_t announced_bytes;
    bool tells_fill; /* it has once given a filled size other than 0 */
};

enum buffer_verdict { BUFFER_WHOLE, BUFFER_INCOMPLETE, BUFFER_MISSHAPEN };

/* The frame's id, or 0. */
uint64_t buffer_id(const struct buffer_reader *reader, gentl_handle buffer);

/* Finds the image. The arrival comes with the layout that the camera promised. */
enum buffer_verdict buffer_read(struct buffer_reader *reader, gentl_handle buffer,
                                const uint8_t *bytes, struct arrival *arrival);
