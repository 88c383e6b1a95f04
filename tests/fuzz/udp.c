/* The udp camera's reassembly, against a ledger of what was sent. Every byte that it hands over
 * came in a datagram of that frame, rows that it has announced never change, every datagram is
 * counted once, and after any noise a sound frame gets through.
 *
 * The input is a series of steps, of which each makes one datagram. */
#include "base/core/common.h"
#include "base/core/pixel.h"
#include "base/os/clock.h"
#include "camera/assembly.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/datagram.h"

enum { WIDTH = 9, HEIGHT = 7, ROOM = WIDTH * HEIGHT * PIXEL_MAX_BYTES };

struct step {
    uint8_t pause_ms, format, number, begin, length;
    uint8_t damage_at, damage; /* flips bits in the header, or cuts it short */
};

static struct run {
    struct assembly assembly;
    struct aortc_frame frame;
    int64_t now_ns;
    uint64_t offered;
    uint8_t sent[ROOM][256]; /* which values the open frame was sent for each byte */
    uint8_t announced[ROOM];
    size_t announced_bytes;
} run;

static void announce(size_t bytes)
{
    const uint8_t *pixels = run.frame.pixels;
    for (size_t i = 0; i < bytes; i++)
        expect(run.sent[i][pixels[i]]);
    expect(memcmp(run.announced, pixels, run.announced_bytes) == 0);
    memcpy(run.announced, pixels, run.announced_bytes = bytes);
}

static int rows_announced;

static void note_rows(struct aortc_frame *frame, int rows)
{
    expect(frame == &run.frame && rows > rows_announced && rows < HEIGHT);
    rows_announced = rows;
}

static void forget_frame(void)
{
    memset(run.sent, 0, sizeof run.sent);
    run.announced_bytes = rows_announced = 0;
}

static void note_used(const struct datagram *datagram)
{
    size_t begin = datagram_get(datagram, 16, 4), bytes = datagram->size - PIXEL_HEADER_BYTES;
    expect(memcmp(datagram->bytes, "AOPX\1", 6) == 0 && begin + bytes <= ROOM);
    expect(run.frame.number == datagram_get(datagram, 8, 8));
    expect(run.frame.format == datagram_get(datagram, 6, 2));
    for (size_t i = 0; i < bytes; i++)
        run.sent[begin + i][datagram->bytes[PIXEL_HEADER_BYTES + i]] = 1;
}

static enum aortc_read_result take(const struct datagram *datagram)
{
    void *exact = malloc(datagram->size); /* so that a read past its end is seen */
    memcpy(exact, datagram->bytes, datagram->size);
    enum aortc_read_result result =
        assembly_take(&run.assembly, &run.frame, exact, datagram->size, run.now_ns);
    free(exact);
    return result;
}

static enum aortc_read_result offer(const struct datagram *datagram)
{
    uint64_t used = run.assembly.counts[ASSEMBLY_USED], counted = 0;
    struct aortc_frame before = run.frame;
    enum aortc_read_result result = take(datagram);
    if (result == AORTC_READ_DAMAGED) {
        forget_frame();
        before.format = 0;
        expect((result = take(datagram)) != AORTC_READ_DAMAGED);
    }
    if (before.format)
        expect(run.frame.number == before.number && run.frame.format == before.format);
    for (int i = 0; i < ASSEMBLY_COUNTS; i++)
        counted += run.assembly.counts[i];
    expect(counted == ++run.offered);
    if (run.assembly.counts[ASSEMBLY_USED] > used)
        note_used(datagram);
    size_t row_bytes = pixel_bytes((enum pixel_format)run.frame.format) * WIDTH;
    announce(row_bytes * (result == AORTC_READ_FRAME ? HEIGHT : rows_announced));
    if (result == AORTC_READ_FRAME) {
        forget_frame();
        run.frame.format = 0;
    }
    return result;
}

/* Its pixels differ from those of the datagrams before it. */
static const struct datagram *make(struct step step)
{
    static struct datagram datagram;
    uint8_t pixels[2 * 256];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = i + run.offered;
    int format = 1 + step.format % 3;
    datagram_of_pixels(&datagram, format, step.number, pixels, pixel_bytes(format) * WIDTH * HEIGHT,
                       step.begin, step.begin + step.length);
    if (step.damage_at < PIXEL_HEADER_BYTES)
        datagram.bytes[step.damage_at] ^= step.damage;
    else if (step.damage_at == PIXEL_HEADER_BYTES)
        datagram.size = step.damage % PIXEL_HEADER_BYTES;
    run.now_ns += step.pause_ms * NS_PER_MS;
    return &datagram;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    run = (struct run){.frame = {.pixels = malloc(ROOM), .rows_ready = note_rows}};
    forget_frame();
    expect(assembly_create(&run.assembly, WIDTH, HEIGHT));
    for (struct step step; size >= sizeof step; data += sizeof step, size -= sizeof step)
        offer(make(*(struct step *)memcpy(&step, data, sizeof step)));
    struct step sound = {
        .pause_ms = 100, .number = run.assembly.number == 1 ? 2 : 1, .length = WIDTH * HEIGHT};
    expect(offer(make(sound)) == AORTC_READ_FRAME);
    assembly_destroy(&run.assembly);
    free(run.frame.pixels);
    return 0;
}
