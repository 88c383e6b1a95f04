/* The GigE Vision receiver. While no packet has been damaged, every row that it hands over is its
 * frame's own. Whatever comes, announced rows never change, every packet is counted once, and
 * afterwards a sound frame gets through. The same input is also read as chunks, and as a buffer
 * in which Aravis has left gaps.
 *
 * The input is a setting, then a series of steps, of which each makes one packet. */
#include "camera/gvsp.h"
#include "base/core/common.h"
#include "base/core/pixel.h"
#include "base/core/random.h"
#include "base/os/clock.h"
#include "camera/gaps.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/gvsp_packet.h"

enum { WIDTH = 5, HEIGHT = 4, ROOM = (2 * WIDTH + 3) * HEIGHT + 32, FIRST_ID = 65530 };

static const char *const names[] = {"Mono8", "Mono16", "Mono10p", "Mono12p", "Mono12Packed"};

struct setting {
    uint8_t format : 7, big_endian : 1;
    uint8_t padding : 2, chunks : 6; /* none, the image first, or the image second */
    uint8_t step;
    uint8_t extended : 1, unfilled : 7; /* bytes of the agreed packet size */
};

struct step {
    uint8_t pause_ms, id, index;
    uint8_t damage_at, damage; /* flips bits, or beyond the packet's end changes its size */
};

static struct run {
    struct gvsp gvsp;
    struct aortc_frame frame;
    struct wire_layout layout;
    struct block block;
    size_t start; /* of the image in a payload */
    int64_t now_ns;
    uint64_t offered;
    bool tainted;
    int rows;
    uint8_t announced[2 * WIDTH * HEIGHT];
} run;

static const uint8_t *bytes_of(uint64_t id)
{
    static uint8_t bytes[ROOM];
    struct random random = {id};
    for (size_t i = 0; i < ROOM; i++)
        bytes[i] = random_bits(&random);
    if (run.start)
        chunk_close(bytes, run.start - 8);
    if (run.block.chunked)
        chunk_close(chunk_close(bytes + run.start, wire_bytes(&run.layout)), 4);
    return bytes;
}

static void note_rows(struct aortc_frame *frame, int rows)
{
    expect(frame == &run.frame && rows > run.rows && rows <= HEIGHT);
    expect(frame->format == run.layout.format->unpacked);
    size_t row_bytes = WIDTH * pixel_bytes((enum pixel_format)frame->format);
    expect(memcmp(run.announced, frame->pixels, run.rows * row_bytes) == 0);
    memcpy(run.announced, frame->pixels, rows * row_bytes);
    run.rows = rows;
    uint16_t expected[WIDTH * HEIGHT];
    uint64_t id = run.block.extended ? frame->number : (frame->number - 1) % UINT16_MAX + 1;
    wire_unpack(&run.layout, bytes_of(id) + run.start, 0, HEIGHT, expected);
    expect(run.tainted || memcmp(expected, frame->pixels, rows * row_bytes) == 0);
}

static enum aortc_read_result take(const struct datagram *packet)
{
    void *exact = malloc(packet->size); /* so that a read past its end is seen */
    memcpy(exact, packet->bytes, packet->size);
    enum aortc_read_result result =
        gvsp_take(&run.gvsp, &run.frame, exact, packet->size, run.now_ns);
    free(exact);
    if (result == AORTC_READ_FRAME)
        note_rows(&run.frame, HEIGHT);
    if (result != AORTC_READ_TIMEOUT)
        run.frame.format = run.rows = 0;
    return result;
}

static enum aortc_read_result offer(const struct datagram *packet)
{
    enum aortc_read_result result = take(packet);
    if (result == AORTC_READ_DAMAGED)
        expect((result = take(packet)) != AORTC_READ_DAMAGED);
    uint64_t counted = 0;
    for (int i = 0; i < GVSP_COUNTS; i++)
        counted += run.gvsp.counts[i];
    expect(counted == ++run.offered);
    return result;
}

static const struct datagram *make(struct step step)
{
    static struct datagram packet;
    uint64_t id = FIRST_ID + step.id;
    run.block.id = run.block.extended ? id : (id - 1) % UINT16_MAX + 1;
    run.block.bytes = bytes_of(run.block.id);
    block_packet(&run.block, step.index % (block_last(&run.block) + 1), &packet);
    if (step.damage_at < packet.size) {
        packet.bytes[step.damage_at] ^= step.damage;
    } else if (step.damage) {
        memset(packet.bytes + packet.size, 0, UINT8_MAX);
        packet.size = step.damage - 1;
    }
    run.tainted |= step.damage != 0;
    run.now_ns += step.pause_ms * NS_PER_MS;
    return &packet;
}

static void begin(struct setting setting)
{
    const struct wire_format *format = wire_format_named(names[setting.format % COUNT_OF(names)]);
    bool chunked = setting.chunks % 3;
    struct wire_layout layout = {format, WIDTH, HEIGHT, 0, setting.big_endian};
    run = (struct run){.layout = layout, .start = setting.chunks % 3 == 2 ? 12 : 0};
    run.layout.padding = chunked ? 0 : setting.padding;
    run.frame = (struct aortc_frame){
        .pixels = malloc(pixel_bytes((enum pixel_format)format->unpacked) * WIDTH * HEIGHT),
        .rows_ready = note_rows};
    run.block = (struct block){.extended = setting.extended,
                               .code = format->code,
                               .width = WIDTH,
                               .height = HEIGHT,
                               .padding = (int)run.layout.padding,
                               .step = GVSP_SMALLEST_PACKET - 36 + setting.step % 32,
                               .size = run.start + wire_bytes(&run.layout) + (chunked ? 20 : 0),
                               .chunked = chunked};
    expect(gvsp_create(&run.gvsp, layout, ROOM));
    gvsp_restart(&run.gvsp, block_packet_size(&run.block) + setting.unfilled);
}

static void read_as_chunks(const uint8_t *data, size_t size)
{
    struct image_chunk image = chunks_find_image(&run.layout, data, size);
    expect(!image.length ||
           (image.length >= wire_bytes(&run.layout) && image.start + image.length <= size &&
            chunks_confirm_image(&image, data, size)));
}

/* A zero of the input is a byte that no packet has touched. */
static void read_as_gaps(const uint8_t *data, size_t size, struct setting setting)
{
    struct gaps gaps;
    uint8_t *buffer = malloc(size);
    expect(gaps_create(&gaps, size));
    gaps_restart(&gaps, GVSP_SMALLEST_PACKET + setting.step);
    for (size_t i = 0; i < size; i++)
        buffer[i] = data[i] ? data[i] : gaps.blank[i];
    struct gaps_stain stain;
    gaps_close(&gaps, buffer, 1 + setting.unfilled % size, 1, &stain);
    expect(stain.begin <= stain.end && stain.end <= size);
    gaps_destroy(&gaps);
    free(buffer);
}

static int send_frame(uint8_t id)
{
    int whole = 0;
    for (size_t index = 0; index <= block_last(&run.block); index++)
        whole += offer(make((struct step){.id = id, .index = index})) == AORTC_READ_FRAME;
    return whole;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct setting setting;
    if (size < sizeof setting)
        return 0;
    memcpy(&setting, data, sizeof setting);
    begin(setting);
    read_as_chunks(data, size);
    read_as_gaps(data, size, setting);
    struct step step;
    for (size_t at = sizeof setting; at + sizeof step <= size; at += sizeof step)
        offer(make(*(struct step *)memcpy(&step, data + at, sizeof step)));
    run.now_ns += 10 * NS_PER_S;
    send_frame(0); /* damage may have left a wrong leader, or a wrong place among the chunks */
    run.now_ns += 10 * NS_PER_S;
    send_frame(1);
    run.tainted = false;
    expect(send_frame(2) == 1);
    gvsp_destroy(&run.gvsp);
    free(run.frame.pixels);
    return 0;
}
