#include "camera/assembly.h"

#include "base/core/common.h"
#include "base/core/pixel.h"

#include <string.h>

/* A stream may skip so many frames as it moves to another socket. */
#define LONGEST_SKIP 3

/* Late frames that count up this often in a row, while nothing is used, are the real stream. */
#define RISES_OF_A_STREAM 3

struct header {
    char magic[4];
    uint16_t version, format;
    uint64_t number;
    uint32_t offset, frame_bytes;
};

_Static_assert(sizeof(struct header) == 24, "the wire format has no padding");

bool assembly_create(struct assembly *assembly, int width, int height)
{
    *assembly = (struct assembly){.width = width, .height = height};
    return coverage_create(&assembly->coverage, (size_t)width * height * PIXEL_MAX_BYTES);
}

void assembly_destroy(struct assembly *assembly)
{
    coverage_destroy(&assembly->coverage);
}

static enum assembly_count inspect(struct assembly *assembly, struct header *header,
                                   const void *datagram, size_t size)
{
    if (size < sizeof *header)
        return ASSEMBLY_FOREIGN;
    memcpy(header, datagram, sizeof *header);
    if (memcmp(header->magic, "AOPX", 4) != 0 || header->version != 1)
        return ASSEMBLY_FOREIGN;
    size_t payload = size - sizeof *header;
    if (header->format < PIXEL_U8 || header->format > PIXEL_F32 || payload == 0 ||
        header->offset + payload > header->frame_bytes)
        return ASSEMBLY_MALFORMED;
    if (header->frame_bytes != pixel_bytes(header->format) * assembly->width * assembly->height) {
        atomic_store_explicit(&assembly->offered_bytes, header->frame_bytes, memory_order_relaxed);
        return ASSEMBLY_WRONG_SIZE;
    }
    return ASSEMBLY_USED;
}

enum assembly_fit assembly_fit(struct assembly *assembly, const void *datagram, size_t size)
{
    struct header header;
    if (inspect(assembly, &header, datagram, size) != ASSEMBLY_USED)
        return ASSEMBLY_UNSOUND;
    bool missing = assembly->underway && header.number == assembly->number &&
                   !coverage_has(&assembly->coverage, header.offset);
    return missing || header.number - assembly->number - 1 <= LONGEST_SKIP ? ASSEMBLY_CONTINUES
                                                                           : ASSEMBLY_APART;
}

void assembly_restart(struct assembly *assembly)
{
    assembly->underway = assembly->sequenced = false;
}

/* After a silence, a piece that the open frame still lacks is a slow sender carrying on; one that
 * it already has is a sender that started again with the same number. */
static bool continues_frame(const struct assembly *assembly, const struct header *header,
                            bool after_silence)
{
    if (!assembly->underway || header->number != assembly->number)
        return false;
    return !after_silence || (header->format == assembly->format &&
                              !coverage_has(&assembly->coverage, header->offset));
}

/* One stray high number makes the real stream look late, and that stream leaves no silence. */
static bool outlasts_stray(struct assembly *assembly, uint64_t number, int64_t arrival_ns)
{
    bool rose = number > assembly->late_number;
    if (number < assembly->late_number)
        assembly->late_rises = 0;
    assembly->late_number = number;
    assembly->late_rises = LESSER(assembly->late_rises + rose, RISES_OF_A_STREAM);
    return rose && assembly->late_rises == RISES_OF_A_STREAM &&
           arrival_ns - assembly->used_ns >= ASSEMBLY_SILENCE_NS;
}

static void begin_frame(struct assembly *assembly, const struct header *header)
{
    coverage_clear(&assembly->coverage);
    assembly->underway = assembly->sequenced = true;
    assembly->number = header->number;
    assembly->format = header->format;
    assembly->rows_reported = 0;
}

/* Bytes within the prefix are never written again: the engine may be reading them. */
static enum aortc_read_result store(struct assembly *assembly, struct aortc_frame *frame,
                                    const struct header *header, const char *payload, size_t size)
{
    size_t begin = GREATER(header->offset, assembly->coverage.prefix), end = header->offset + size;
    if (begin < end) {
        memcpy((char *)frame->pixels + begin, payload + (begin - header->offset), end - begin);
        coverage_add(&assembly->coverage, begin, end);
    }
    frame->format = header->format;
    frame->number = header->number;
    if (assembly->coverage.prefix == header->frame_bytes) {
        assembly->underway = false;
        frame->time_ns = assembly->used_ns;
        return AORTC_READ_FRAME;
    }
    int rows = assembly->coverage.prefix / (pixel_bytes(header->format) * assembly->width);
    if (rows > assembly->rows_reported && frame->rows_ready)
        frame->rows_ready(frame, rows);
    assembly->rows_reported = rows;
    return AORTC_READ_TIMEOUT;
}

static enum aortc_read_result tally(struct assembly *assembly, enum assembly_count which)
{
    atomic_fetch_add_explicit(&assembly->counts[which], 1, memory_order_relaxed);
    return AORTC_READ_TIMEOUT;
}

enum aortc_read_result assembly_take(struct assembly *assembly, struct aortc_frame *frame,
                                     const void *datagram, size_t size, int64_t arrival_ns)
{
    struct header header;
    enum assembly_count verdict = inspect(assembly, &header, datagram, size);
    if (verdict != ASSEMBLY_USED)
        return tally(assembly, verdict);
    bool after_silence = arrival_ns - assembly->heard_ns >= ASSEMBLY_SILENCE_NS;
    assembly->heard_ns = arrival_ns;

    if (!continues_frame(assembly, &header, after_silence)) {
        bool restarted = after_silence && (header.number < assembly->number || assembly->underway);
        if (assembly->sequenced && header.number <= assembly->number && !restarted &&
            !outlasts_stray(assembly, header.number, arrival_ns))
            return tally(assembly, ASSEMBLY_LATE);
        if (assembly->underway) {
            assembly_restart(assembly);
            return AORTC_READ_DAMAGED;
        }
        begin_frame(assembly, &header);
    }
    if (header.format != assembly->format)
        return tally(assembly, ASSEMBLY_MALFORMED);

    tally(assembly, ASSEMBLY_USED);
    assembly->used_ns = arrival_ns;
    assembly->late_rises = 0;
    return store(assembly, frame, &header, (const char *)datagram + sizeof header,
                 size - sizeof header);
}
