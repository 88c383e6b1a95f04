/* The GigE Vision receiver. While no packet has been damaged, every row that it hands over is its
 * frame's own. Whatever comes, announced rows never change, every packet is counted once, and
 * afterwards a sound frame gets through.
 *
 * The input is a setting, then a series of steps, of which each makes one packet. */
#include "camera/gvsp.h"
#include "base/clock.h"
#include "base/common.h"
#include "base/pixel.h"
#include "base/random.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/gvsp_packet.h"

enum { WIDTH = 5, HEIGHT = 4, ROOM = (2 * WIDTH + 3) * HEIGHT, FIRST_ID = 65530 };

static const char *const names[] = {"Mono8", "Mono16", "Mono10p", "Mono12p", "Mono12Packed"};

struct setting {
    uint8_t format, padding, step, extended;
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
    wire_unpack(&run.layout, bytes_of(id), 0, HEIGHT, expected);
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
    run = (struct run){.layout = {format, WIDTH, HEIGHT, setting.padding % 4}};
    run.frame = (struct aortc_frame){
        .pixels = malloc(pixel_bytes((enum pixel_format)format->unpacked) * WIDTH * HEIGHT),
        .rows_ready = note_rows};
    run.block = (struct block){.extended = setting.extended % 2,
                               .code = format->code,
                               .width = WIDTH,
                               .height = HEIGHT,
                               .padding = (int)run.layout.padding,
                               .step = GVSP_SMALLEST_PACKET - 36 + setting.step % 32,
                               .size = wire_bytes(&run.layout)};
    expect(gvsp_create(&run.gvsp, (struct wire_layout){format, WIDTH, HEIGHT, 0}, ROOM));
    gvsp_restart(&run.gvsp, block_packet_size(&run.block));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct setting setting;
    if (size < sizeof setting)
        return 0;
    memcpy(&setting, data, sizeof setting);
    begin(setting);
    struct step step;
    for (size_t at = sizeof setting; at + sizeof step <= size; at += sizeof step)
        offer(make(*(struct step *)memcpy(&step, data + at, sizeof step)));
    run.now_ns += 10 * NS_PER_S;
    offer(make((struct step){0}));
    run.tainted = false;
    size_t last = block_last(&run.block) - 1;
    for (size_t index = 1; index <= last; index++)
        expect((offer(make((struct step){.index = index})) == AORTC_READ_FRAME) == (index == last));
    gvsp_destroy(&run.gvsp);
    free(run.frame.pixels);
    return 0;
}
