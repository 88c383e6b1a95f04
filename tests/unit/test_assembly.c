/* The rules of UDP reassembly, on a clock that the test sets. */
#include "base/core/common.h"
#include "base/core/pixel.h"
#include "base/core/random.h"
#include "base/os/clock.h"
#include "camera/assembly.h"
#include "tests/support/datagram.h"
#include "tests/support/test.h"

#define WIDTH 23
#define HEIGHT 17
#define BYTES ((size_t)WIDTH * HEIGHT * 2)
#define HALF (BYTES / 2)
#define ROOM (2 * BYTES)

#define WHOLE AORTC_READ_FRAME
#define NOTHING AORTC_READ_TIMEOUT
#define DAMAGED AORTC_READ_DAMAGED

static struct assembly assembly;
static struct datagram datagram;
static uint8_t sent[ROOM], received[ROOM];
static struct aortc_frame frame;
static int rows_reported;
static int64_t now_ns;

static void note_rows(struct aortc_frame *reported, int rows)
{
    assert_in_range(rows, rows_reported + 1, HEIGHT);
    assert_memory_equal(reported->pixels, sent,
                        pixel_bytes((enum pixel_format)reported->format) * rows * WIDTH);
    rows_reported = rows;
}

static int set_up(void **state)
{
    (void)state;
    frame = (struct aortc_frame){.pixels = received, .rows_ready = note_rows};
    rows_reported = 0;
    now_ns = NS_PER_S;
    for (size_t i = 0; i < ROOM; i++)
        sent[i] = i * 7 + 1;
    return !assembly_create(&assembly, WIDTH, HEIGHT);
}

static int tear_down(void **state)
{
    (void)state;
    assembly_destroy(&assembly);
    return 0;
}

static enum aortc_read_result offer(void)
{
    enum aortc_read_result result =
        assembly_take(&assembly, &frame, datagram.bytes, datagram.size, now_ns);
    rows_reported = result == NOTHING ? rows_reported : 0;
    return result;
}

static void prepare(uint64_t number, size_t begin, size_t end)
{
    datagram_of_pixels(&datagram, PIXEL_U16, number, sent, BYTES, begin, end);
}

static void expect(uint64_t number, size_t begin, size_t end, enum aortc_read_result result)
{
    prepare(number, begin, end);
    assert_int_equal(offer(), result);
    if (result == WHOLE) {
        assert_int_equal(frame.number, number);
        assert_int_equal(frame.time_ns, now_ns);
        assert_memory_equal(received, sent, BYTES);
    }
}

/* Pieces at random until a plain model says that every byte has come, among late datagrams. */
static void send_at_random(struct random *random, uint64_t number)
{
    int format = 1 + random_below(random, 3), longest = 1 + random_below(random, 400);
    int row_bytes = WIDTH * pixel_bytes(format), bytes = HEIGHT * row_bytes, prefix = 0;
    bool arrived[ROOM + 1] = {0};
    for (int i = 0; i < bytes; i++)
        sent[i] = random_bits(random);
    while (prefix < bytes) {
        int begin = random_below(random, 4) ? random_below(random, bytes) : prefix;
        int end = begin + 1 + random_below(random, LESSER(longest, bytes - begin));
        datagram_of_pixels(&datagram, format, number, sent, bytes, begin, end);
        for (int i = begin; i < LESSER(end, prefix); i++) /* must not reach the frame */
            datagram.bytes[PIXEL_HEADER_BYTES + i - begin] ^= 0xff;
        memset(arrived + begin, true, end - begin);
        while (arrived[prefix])
            prefix++;
        assert_int_equal(offer(), prefix == bytes ? WHOLE : NOTHING);
        assert_int_equal(rows_reported, prefix / row_bytes % HEIGHT);
        expect(random_below(random, number), 0, BYTES, NOTHING);
    }
    assert_int_equal(frame.format, format);
    assert_int_equal(frame.number, number);
    assert_memory_equal(received, sent, bytes);
}

static void test_any_pieces_in_any_order_make_the_frame(void **state)
{
    (void)state;
    struct random random = {1};
    for (uint64_t number = 1; number < 1000; number += 1 + random_below(&random, 3))
        send_at_random(&random, number);
}

static void test_any_one_missing_byte_holds_the_frame_back(void **state)
{
    (void)state;
    for (size_t missing = 1; missing < BYTES - 1; missing++) {
        for (int repeat = 0; repeat < 2; repeat++) {
            expect(missing, missing + 1, BYTES, NOTHING);
            expect(missing, 0, missing, NOTHING);
        }
        expect(missing, missing, missing + 1, WHOLE);
    }
}

static void test_a_newer_frame_abandons_an_incomplete_one(void **state)
{
    (void)state;
    expect(0, HALF, BYTES, NOTHING);
    expect(1, 0, HALF, DAMAGED);
    assert_int_equal(frame.number, 0);
    expect(1, 0, HALF, NOTHING); /* the old frame's half does not complete it */
    expect(0, 0, BYTES, NOTHING);
    expect(1, HALF, BYTES, WHOLE);
    expect(1, 0, BYTES, NOTHING);
    assert_int_equal(assembly.counts[ASSEMBLY_LATE], 2);
}

static void test_silence_starts_a_new_sequence(void **state)
{
    (void)state;
    expect(500, 0, BYTES, WHOLE);
    now_ns += 100 * NS_PER_MS - 1;
    expect(3, 0, BYTES, NOTHING);
    now_ns += 100 * NS_PER_MS;
    expect(3, 0, BYTES, WHOLE);
    now_ns += NS_PER_S;
    expect(3, 0, BYTES, NOTHING); /* a repeat, however late */
    expect(4, 0, HALF, NOTHING);
    now_ns += 100 * NS_PER_MS;
    expect(1, 0, BYTES, DAMAGED);
    expect(1, 0, BYTES, WHOLE);
}

static void test_a_pause_within_a_frame_is_told_from_a_restart(void **state)
{
    (void)state;
    expect(1, 0, HALF, NOTHING);
    now_ns += NS_PER_S;
    expect(1, HALF, BYTES, WHOLE);

    expect(2, 0, HALF, NOTHING);
    now_ns += NS_PER_S;
    memset(sent, 9, BYTES);
    expect(2, 0, BYTES, DAMAGED);
    expect(2, 0, BYTES, WHOLE);
}

static void test_endless_repeats_never_count_twice(void **state)
{
    (void)state;
    expect(1, 0, BYTES, WHOLE);
    expect(2, 0, BYTES, WHOLE);
    for (int i = 0; i < 100; i++) {
        now_ns += 10 * NS_PER_MS;
        expect(1 + i % 2, 0, BYTES, NOTHING);
    }
}

static void test_a_stray_number_blocks_the_stream_for_100_ms(void **state)
{
    (void)state;
    uint64_t number = 1;
    for (int whole = 0; whole < 2; whole++) {
        expect(UINT64_MAX, 0, whole ? BYTES : HALF, whole ? WHOLE : NOTHING);
        for (int ms = 1; ms < 100; ms++) {
            now_ns += NS_PER_MS;
            expect(number++, 0, BYTES, NOTHING);
        }
        now_ns += NS_PER_MS;
        if (!whole)
            expect(number, 0, BYTES, DAMAGED);
        expect(number++, 0, BYTES, WHOLE);
        expect(number++, 0, BYTES, WHOLE);
    }
}

static void test_bad_datagrams_are_counted_and_harmless(void **state)
{
    (void)state;
    static const struct {
        int at, bytes;
        uint64_t value;
        enum assembly_count cause;
    } faults[] = {
        {3, 1, 'Y', ASSEMBLY_FOREIGN},           {4, 2, 2, ASSEMBLY_FOREIGN},
        {6, 2, 0, ASSEMBLY_MALFORMED},           {6, 2, 4, ASSEMBLY_MALFORMED},
        {16, 4, HALF + 1, ASSEMBLY_MALFORMED},   {16, 4, UINT32_MAX, ASSEMBLY_MALFORMED},
        {20, 4, 0, ASSEMBLY_MALFORMED},          {6, 2, PIXEL_F32, ASSEMBLY_WRONG_SIZE},
        {20, 4, BYTES + 2, ASSEMBLY_WRONG_SIZE},
    };
    expect(1, 0, HALF, NOTHING);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        uint64_t before = assembly.counts[faults[i].cause];
        prepare(2, HALF, BYTES);
        datagram_put(&datagram, faults[i].at, faults[i].bytes, faults[i].value);
        assert_int_equal(offer(), NOTHING);
        assert_int_equal(assembly.counts[faults[i].cause], before + 1);
    }
    assert_int_equal(assembly.offered_bytes, BYTES + 2);
    prepare(2, 0, BYTES);
    for (datagram.size = 0; datagram.size <= PIXEL_HEADER_BYTES; datagram.size++)
        assert_int_equal(offer(), NOTHING);
    datagram_of_pixels(&datagram, PIXEL_F32, 1, sent, ROOM, 0, ROOM); /* a change of format */
    assert_int_equal(offer(), NOTHING);
    expect(1, HALF, BYTES, WHOLE);
    assert_int_equal(assembly.counts[ASSEMBLY_USED], 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_any_pieces_in_any_order_make_the_frame),
        TEST(test_any_one_missing_byte_holds_the_frame_back),
        TEST(test_a_newer_frame_abandons_an_incomplete_one),
        TEST(test_silence_starts_a_new_sequence),
        TEST(test_a_pause_within_a_frame_is_told_from_a_restart),
        TEST(test_endless_repeats_never_count_twice),
        TEST(test_a_stray_number_blocks_the_stream_for_100_ms),
        TEST(test_bad_datagrams_are_counted_and_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
