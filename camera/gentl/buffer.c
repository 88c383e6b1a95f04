#include "camera/gentl/buffer.h"

#include "camera/chunks.h"

#define UNTOLD UINT64_MAX
#define MOST_PARTS 256

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow answer fills the low bytes");

/* Nearly every answer is optional. */
static uint64_t ask(const struct buffer_reader *reader, gentl_handle buffer, int32_t what,
                    uint64_t fallback)
{
    uint64_t value = 0;
    int32_t status = GENTL_CALL(reader->api, DSGetBufferInfo, reader->stream, buffer, what,
                                &(int32_t){0}, &value, &(size_t){sizeof value});
    return status == GC_ERR_SUCCESS ? value : fallback;
}

static uint64_t ask_part(const struct buffer_reader *reader, gentl_handle buffer, uint32_t part,
                         int32_t what)
{
    uint64_t value = 0;
    return GENTL_CALL(reader->api, DSGetBufferPartInfo, reader->stream, buffer, part, what,
                      &(int32_t){0}, &value, &(size_t){sizeof value}) == GC_ERR_SUCCESS
               ? value
               : 0;
}

uint64_t buffer_id(const struct buffer_reader *reader, gentl_handle buffer)
{
    return ask(reader, buffer, BUFFER_INFO_FRAMEID, 0);
}

/* As the producer tells it; 0 for what it does not. */
struct image {
    uint64_t start, end; /* in the buffer */
    uint64_t width, height, delivered_rows, padding, format, format_space;
};

/* A frame grabber may unpack the pixels, which keeps their depth. */
static bool take_format(struct wire_layout *layout, const struct image *image)
{
    bool coded = !image->format_space || image->format_space == PIXELFORMAT_NAMESPACE_GEV ||
                 image->format_space == PIXELFORMAT_NAMESPACE_PFNC_32BIT;
    if (!image->format || !coded)
        return true;
    const struct wire_format *format = wire_format_coded((uint32_t)image->format);
    if (!format || format->depth != layout->format->depth)
        return false;
    layout->format = format;
    return true;
}

static enum buffer_verdict judge(const struct image *image, size_t room, struct arrival *arrival)
{
    struct wire_layout *layout = &arrival->layout;
    if ((image->width && image->width != (uint64_t)layout->width) ||
        (image->height && image->height != (uint64_t)layout->height) || image->padding > room ||
        image->start > room)
        return BUFFER_MISSHAPEN;
    layout->padding = image->padding;
    arrival->start = image->start;
    size_t end = image->start + wire_bytes(layout);
    if (end > room)
        return BUFFER_MISSHAPEN;
    bool cut = image->delivered_rows && image->delivered_rows < (uint64_t)layout->height;
    return cut || end > image->end ? BUFFER_INCOMPLETE : BUFFER_WHOLE;
}

/* The first part that is such an image. */
static enum buffer_verdict read_parts(const struct buffer_reader *reader, gentl_handle buffer,
                                      const uint8_t *bytes, struct arrival *arrival)
{
    uint32_t count = 0;
    GENTL_CALL(reader->api, DSGetNumBufferParts, reader->stream, buffer, &count);
    struct wire_layout promised = arrival->layout;
    enum buffer_verdict verdict = BUFFER_MISSHAPEN;
    for (uint32_t i = 0; verdict == BUFFER_MISSHAPEN && i < LESSER(count, MOST_PARTS); i++) {
        if (ask_part(reader, buffer, i, BUFFER_PART_INFO_DATA_TYPE) != PART_DATATYPE_2D_IMAGE)
            continue;
        uint64_t start = ask_part(reader, buffer, i, BUFFER_PART_INFO_BASE) - (uintptr_t)bytes;
        struct image image = {
            .start = start,
            .end = start + ask_part(reader, buffer, i, BUFFER_PART_INFO_DATA_SIZE),
            .width = ask_part(reader, buffer, i, BUFFER_PART_INFO_WIDTH),
            .height = ask_part(reader, buffer, i, BUFFER_PART_INFO_HEIGHT),
            .delivered_rows = ask_part(reader, buffer, i, BUFFER_PART_INFO_DELIVERED_IMAGEHEIGHT),
            .padding = ask_part(reader, buffer, i, BUFFER_PART_INFO_XPADDING),
            .format = ask_part(reader, buffer, i, BUFFER_PART_INFO_DATA_FORMAT),
            .format_space = ask_part(reader, buffer, i, BUFFER_PART_INFO_DATA_FORMAT_NAMESPACE),
        };
        arrival->layout = promised;
        if (take_format(&arrival->layout, &image))
            verdict = judge(&image, reader->announced_bytes, arrival);
    }
    return verdict;
}

/* A producer that does not count says 0 of every frame. */
static size_t filled_bytes(struct buffer_reader *reader, gentl_handle buffer)
{
    uint64_t filled = ask(reader, buffer, BUFFER_INFO_SIZE_FILLED, UNTOLD);
    reader->tells_fill |= filled > 0;
    return LESSER(reader->tells_fill ? filled : UNTOLD, reader->announced_bytes);
}

/* Among chunks the image may be anywhere. If the producer does not say where, their tags do. */
static uint64_t find_among_chunks(const struct buffer_reader *reader, gentl_handle buffer,
                                  const uint8_t *bytes, size_t filled,
                                  const struct wire_layout *layout)
{
    uint64_t start = ask(reader, buffer, BUFFER_INFO_IMAGEOFFSET, UNTOLD);
    if (start != UNTOLD && ask(reader, buffer, BUFFER_INFO_IMAGEPRESENT, true))
        return start;
    struct image_chunk chunk = chunks_find_image(layout, bytes, filled);
    return chunk.length ? chunk.start : UNTOLD;
}

enum buffer_verdict buffer_read(struct buffer_reader *reader, gentl_handle buffer,
                                const uint8_t *bytes, struct arrival *arrival)
{
    if (ask(reader, buffer, BUFFER_INFO_IS_INCOMPLETE, false))
        return BUFFER_INCOMPLETE;
    uint64_t type = ask(reader, buffer, BUFFER_INFO_PAYLOADTYPE, PAYLOAD_TYPE_UNKNOWN);
    if (type == PAYLOAD_TYPE_MULTI_PART)
        return read_parts(reader, buffer, bytes, arrival);
    if (type > PAYLOAD_TYPE_RAW_DATA && type != PAYLOAD_TYPE_CHUNK_DATA)
        return BUFFER_MISSHAPEN;
    size_t filled = filled_bytes(reader, buffer);
    struct image image = {
        .end = filled,
        .width = ask(reader, buffer, BUFFER_INFO_WIDTH, 0),
        .height = ask(reader, buffer, BUFFER_INFO_HEIGHT, 0),
        .delivered_rows = ask(reader, buffer, BUFFER_INFO_DELIVERED_IMAGEHEIGHT, 0),
        .padding = ask(reader, buffer, BUFFER_INFO_XPADDING, 0),
        .format = ask(reader, buffer, BUFFER_INFO_PIXELFORMAT, 0),
        .format_space = ask(reader, buffer, BUFFER_INFO_PIXELFORMAT_NAMESPACE, 0),
    };
    if (!take_format(&arrival->layout, &image)) /* on which the image's length depends */
        return BUFFER_MISSHAPEN;
    image.start = type == PAYLOAD_TYPE_CHUNK_DATA
                      ? find_among_chunks(reader, buffer, bytes, filled, &arrival->layout)
                      : ask(reader, buffer, BUFFER_INFO_IMAGEOFFSET, 0);
    arrival->layout.big_endian |=
        ask(reader, buffer, BUFFER_INFO_PIXEL_ENDIANNESS, 0) == PIXELENDIANNESS_BIG;
    return judge(&image, reader->announced_bytes, arrival);
}
