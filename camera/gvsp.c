#include "camera/gvsp.h"

#include "base/core/common.h"
#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <stdlib.h>
#include <string.h>

#define SHORT_IDS 65535 /* they run from 1 */
#define LATE_IDS 100    /* a leader further back than this is of a camera that counts anew */
#define EARLY_IDS 2     /* how far ahead a payload may open a frame before its leader does */
#define RESTART_NS (100 * NS_PER_MS) /* with nothing used, after which no leader is late */
#define STALE_NS (10 * NS_PER_S)     /* after which the open frame's id may have come round again */

#define STATUS_ERROR 0x8000
#define EXTENDED_IDS 0x80
#define LEADER_BYTES 12
#define IMAGE_LEADER_BYTES 36
#define PAYLOAD_TYPE_MASK 0x3fff /* without the flag for chunks, which follow the image */

enum { LEADER = 1, TRAILER = 2, PAYLOAD = 3 };
enum { TYPE_IMAGE = 1, TYPE_CHUNKS = 4, TYPE_IMAGE_WITH_CHUNKS = 5 };

struct packet {
    int kind;
    bool extended;
    uint64_t id;
    uint32_t index; /* in its frame; the leader's is 0 */
    const uint8_t *data;
    size_t size;
    size_t offset; /* of a payload */
    struct gvsp_leader leader;
};

static uint64_t big_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

static int64_t distance(uint64_t from, uint64_t to, bool extended)
{
    if (extended)
        return (int64_t)(to - from);
    int64_t ahead = (int64_t)((to % SHORT_IDS + SHORT_IDS - from % SHORT_IDS) % SHORT_IDS);
    return ahead > SHORT_IDS / 2 ? ahead - SHORT_IDS : ahead;
}

uint64_t gvsp_sequence_advance(struct gvsp_sequence *sequence, uint64_t id, bool extended)
{
    int64_t step = sequence->id ? distance(sequence->id, id, extended) : 0;
    *sequence = (struct gvsp_sequence){id, step > 0 ? sequence->number + step : id};
    return sequence->number;
}

bool gvsp_create(struct gvsp *gvsp, struct wire_layout layout, size_t room)
{
    *gvsp = (struct gvsp){.layout = layout, .room = room, .bytes = memory_zeroed(room, 1)};
    return gvsp->bytes && coverage_create(&gvsp->coverage, room);
}

void gvsp_destroy(struct gvsp *gvsp)
{
    coverage_destroy(&gvsp->coverage);
    free(gvsp->bytes);
}

void gvsp_restart(struct gvsp *gvsp, size_t packet_size)
{
    gvsp->packet_size = packet_size;
    gvsp->step = 0;
    gvsp->chunk = (struct image_chunk){0};
    gvsp->early.id = 0;
    gvsp->sequence = (struct gvsp_sequence){0};
    gvsp->underway = false;
}

static enum gvsp_count inspect_leader(const struct gvsp *gvsp, struct packet *packet)
{
    if (packet->index != 0 || packet->size < LEADER_BYTES)
        return GVSP_MALFORMED;
    const uint8_t *data = packet->data;
    uint64_t type = big_endian(data + 2, 2) & PAYLOAD_TYPE_MASK;
    packet->leader = (struct gvsp_leader){.id = packet->id, .chunked = type == TYPE_CHUNKS};
    if (packet->leader.chunked) /* it describes no image */
        return GVSP_USED;
    if (packet->size < IMAGE_LEADER_BYTES)
        return GVSP_MALFORMED;
    struct wire_layout layout = gvsp->layout;
    layout.padding = packet->leader.padding = big_endian(data + 32, 2);
    bool ours = (type == TYPE_IMAGE || type == TYPE_IMAGE_WITH_CHUNKS) &&
                big_endian(data + 12, 4) == layout.format->code &&
                big_endian(data + 16, 4) == (uint64_t)layout.width &&
                big_endian(data + 20, 4) == (uint64_t)layout.height &&
                wire_bytes(&layout) <= gvsp->room;
    return ours ? GVSP_USED : GVSP_WRONG_LAYOUT;
}

/* A camera may fill its packets less than it agreed to, but fills all of a frame's alike. */
static size_t step_of(const struct gvsp *gvsp, bool extended)
{
    size_t header = extended ? GVSP_EXTENDED_HEADER_BYTES : GVSP_HEADER_BYTES;
    return gvsp->step ? gvsp->step : gvsp->packet_size - GVSP_IP_UDP_BYTES - header;
}

static enum gvsp_count inspect(const struct gvsp *gvsp, struct packet *packet, const uint8_t *bytes,
                               size_t size)
{
    bool extended = size > 4 && bytes[4] & EXTENDED_IDS;
    size_t header = extended ? GVSP_EXTENDED_HEADER_BYTES : GVSP_HEADER_BYTES;
    if (size < header || big_endian(bytes, 2) & STATUS_ERROR)
        return GVSP_MALFORMED;
    *packet = (struct packet){
        .kind = bytes[4] & ~EXTENDED_IDS,
        .extended = extended,
        .id = extended ? big_endian(bytes + 8, 8) : big_endian(bytes + 2, 2),
        .index = extended ? big_endian(bytes + 16, 4) : big_endian(bytes + 5, 3),
        .data = bytes + header,
        .size = size - header,
    };
    if (packet->id == 0)
        return GVSP_MALFORMED;
    if (packet->kind == LEADER)
        return inspect_leader(gvsp, packet);
    size_t step = step_of(gvsp, extended);
    size_t most = packet->index == 1 ? gvsp->packet_size - GVSP_IP_UDP_BYTES - header : step;
    packet->offset = (packet->index - 1) * step;
    bool sound = packet->kind == PAYLOAD && packet->index > 0 && packet->size > 0 &&
                 packet->size <= most && packet->offset < gvsp->room;
    return sound || packet->kind == TRAILER ? GVSP_USED : GVSP_MALFORMED;
}

/* A leader may come any time before its pixels, as when the camera waits for a trigger. */
static bool continues_frame(const struct gvsp *gvsp, const struct packet *packet, int64_t quiet_ns)
{
    return gvsp->underway && packet->id == gvsp->id && packet->extended == gvsp->extended &&
           (quiet_ns < STALE_NS || !gvsp->filling);
}

static bool leads_next_frame(const struct gvsp *gvsp, const struct packet *packet)
{
    return packet->kind == LEADER && gvsp->underway && gvsp->filling &&
           packet->extended == gvsp->extended &&
           distance(gvsp->id, packet->id, packet->extended) == 1;
}

static bool begins_frame(const struct gvsp *gvsp, const struct packet *packet, int64_t quiet_ns)
{
    bool first = gvsp->sequence.id == 0;
    int64_t step = distance(gvsp->sequence.id, packet->id, packet->extended);
    if (packet->kind == LEADER)
        return first || step > 0 || step < -LATE_IDS || quiet_ns >= RESTART_NS;
    if (packet->id == gvsp->early.id)
        return true;
    if (gvsp->underway && distance(gvsp->id, packet->id, packet->extended) <= 0)
        return false;
    return first || (step > 0 && step <= EARLY_IDS && packet->extended == gvsp->extended);
}

/* The first leader counts, so that the padding never changes under rows that were announced. */
static void take_leader(struct gvsp *gvsp, struct gvsp_leader leader)
{
    if (gvsp->led)
        return;
    gvsp->led = true;
    gvsp->layout.padding = leader.padding;
    gvsp->chunked = leader.chunked;
    gvsp_sequence_advance(&gvsp->sequence, leader.id, gvsp->extended);
}

static void begin_frame(struct gvsp *gvsp, const struct packet *packet)
{
    coverage_clear(&gvsp->coverage);
    gvsp->underway = true;
    gvsp->led = gvsp->filling = gvsp->spoilt = false;
    gvsp->id = packet->id;
    gvsp->extended = packet->extended;
    gvsp->payloads = 0;
    gvsp->rows = 0;
    if (gvsp->early.id == packet->id && packet->kind != LEADER)
        take_leader(gvsp, gvsp->early);
    gvsp->early.id = 0;
}

/* The first payload gives the step, and those that overtook it stay only if they were put by the
 * same. One that was cut short leaves a gap, and so its frame never becomes whole. */
static void take_payload(struct gvsp *gvsp, const struct packet *packet)
{
    gvsp->filling = true;
    if (packet->index == 1) {
        if (gvsp->coverage.prefix > 0)
            return;
        if (packet->size != step_of(gvsp, packet->extended))
            coverage_clear(&gvsp->coverage);
        gvsp->step = packet->size;
    }
    size_t size = LESSER(packet->size, gvsp->room - packet->offset);
    if (coverage_has(&gvsp->coverage, packet->offset + size - 1))
        return;
    memcpy(gvsp->bytes + packet->offset, packet->data, size);
    coverage_add(&gvsp->coverage, packet->offset, packet->offset + size);
}

/* Chunks are read from the end, so one whole payload must show where the image is. Later frames
 * stream from there, and the image's tag confirms each. False if this one has no image. */
static bool follow_chunks(struct gvsp *gvsp)
{
    size_t size = gvsp->coverage.prefix;
    if (!gvsp->payloads || size <= (gvsp->payloads - 1) * gvsp->step ||
        chunks_confirm_image(&gvsp->chunk, gvsp->bytes, size))
        return true;
    struct image_chunk found = chunks_find_image(&gvsp->layout, gvsp->bytes, size);
    gvsp->spoilt = !found.length || (gvsp->rows > 0 && found.start != gvsp->chunk.start);
    gvsp->chunk = found;
    return found.length;
}

static int rows_of_chunk(const struct gvsp *gvsp)
{
    const struct image_chunk *chunk = &gvsp->chunk;
    size_t size = gvsp->coverage.prefix;
    if (chunks_confirm_image(chunk, gvsp->bytes, size))
        return gvsp->layout.height;
    if (!chunk->length || size < chunk->start)
        return 0;
    return LESSER(wire_rows(&gvsp->layout, size - chunk->start), gvsp->layout.height - 1);
}

/* The frame is whole with its last pixel, or its tag; it waits for no trailer. */
static enum aortc_read_result hand_over_rows(struct gvsp *gvsp, struct aortc_frame *frame)
{
    if (!frame->format)
        gvsp->rows = 0;
    frame->format = gvsp->layout.format->unpacked;
    frame->number = gvsp->sequence.number;
    int rows =
        gvsp->chunked ? rows_of_chunk(gvsp) : wire_rows(&gvsp->layout, gvsp->coverage.prefix);
    if (rows <= gvsp->rows)
        return AORTC_READ_TIMEOUT;
    const uint8_t *image = gvsp->bytes + (gvsp->chunked ? gvsp->chunk.start : 0);
    wire_unpack(&gvsp->layout, image, gvsp->rows, rows, frame->pixels);
    gvsp->rows = rows;
    if (rows == gvsp->layout.height) {
        gvsp->underway = false;
        frame->time_ns = gvsp->used_ns;
        return AORTC_READ_FRAME;
    }
    if (frame->rows_ready)
        frame->rows_ready(frame, rows);
    return AORTC_READ_TIMEOUT;
}

static enum aortc_read_result tally(struct gvsp *gvsp, enum gvsp_count which)
{
    counter_add(&gvsp->counts[which], 1);
    return AORTC_READ_TIMEOUT;
}

static enum aortc_read_result add_to_frame(struct gvsp *gvsp, struct aortc_frame *frame,
                                           const struct packet *packet)
{
    if (packet->kind == LEADER)
        take_leader(gvsp, packet->leader);
    else if (packet->kind == PAYLOAD)
        take_payload(gvsp, packet);
    else if (packet->index > 0)
        gvsp->payloads = packet->index - 1;
    if (gvsp->led && gvsp->chunked && !gvsp->spoilt && !follow_chunks(gvsp))
        return tally(gvsp, GVSP_WRONG_LAYOUT);
    tally(gvsp, GVSP_USED);
    return gvsp->led && !gvsp->spoilt ? hand_over_rows(gvsp, frame) : AORTC_READ_TIMEOUT;
}

enum aortc_read_result gvsp_take(struct gvsp *gvsp, struct aortc_frame *frame, const void *datagram,
                                 size_t size, int64_t arrival_ns)
{
    struct packet packet;
    enum gvsp_count verdict = inspect(gvsp, &packet, datagram, size);
    if (verdict != GVSP_USED)
        return tally(gvsp, verdict);
    int64_t quiet_ns = arrival_ns - gvsp->used_ns;
    if (!continues_frame(gvsp, &packet, quiet_ns)) {
        if (packet.kind == TRAILER)
            return tally(gvsp, GVSP_USED);
        if (leads_next_frame(gvsp, &packet)) {
            gvsp->early = packet.leader;
            return tally(gvsp, GVSP_USED);
        }
        if (!begins_frame(gvsp, &packet, quiet_ns))
            return tally(gvsp, GVSP_LATE);
        if (gvsp->underway) {
            gvsp->underway = false;
            return AORTC_READ_DAMAGED;
        }
        begin_frame(gvsp, &packet);
    }
    gvsp->used_ns = arrival_ns;
    return add_to_frame(gvsp, frame, &packet);
}
