/* The GigE Vision receiver and its pixel formats, without a socket. */
#include "base/core/common.h"
#include "base/core/random.h"
#include "base/os/clock.h"
#include "camera/gvsp.h"
#include "tests/support/gvsp_packet.h"
#include "tests/support/test.h"

#define ROOM 256
#define FILLER 0xee

/* Two rows of three pixels: the second begins within a byte unless the rows are padded. */
static const struct known {
    const char *name;
    uint32_t code;
    uint16_t pixels[6];
    size_t running_size, row_size;
    const char *running, *rows[2];
} knowns[] = {
    // clang-format off
    {"Mono8", 0x01080001, {1, 0x80, 0xff, 0x5a, 0, 7}, 6, 3,
     "\x01\x80\xff\x5a\x00\x07", {"\x01\x80\xff", "\x5a\x00\x07"}},
    {"Mono10", 0x01100003, {1, 0x200, 0x3ff, 0x15a, 0, 7}, 12, 6,
     "\x01\x00\x00\x02\xff\x03\x5a\x01\x00\x00\x07\x00",
     {"\x01\x00\x00\x02\xff\x03", "\x5a\x01\x00\x00\x07\x00"}},
    {"Mono12", 0x01100005, {0x123, 0x800, 0xfff, 0xa5c, 0, 7}, 12, 6,
     "\x23\x01\x00\x08\xff\x0f\x5c\x0a\x00\x00\x07\x00",
     {"\x23\x01\x00\x08\xff\x0f", "\x5c\x0a\x00\x00\x07\x00"}},
    {"Mono14", 0x01100025, {0x1234, 0x2000, 0x3fff, 0xa5c, 0, 7}, 12, 6,
     "\x34\x12\x00\x20\xff\x3f\x5c\x0a\x00\x00\x07\x00",
     {"\x34\x12\x00\x20\xff\x3f", "\x5c\x0a\x00\x00\x07\x00"}},
    {"Mono16", 0x01100007, {0x1234, 0x8000, 0xffff, 0xa5c3, 0, 7}, 12, 6,
     "\x34\x12\x00\x80\xff\xff\xc3\xa5\x00\x00\x07\x00",
     {"\x34\x12\x00\x80\xff\xff", "\xc3\xa5\x00\x00\x07\x00"}},
    {"Mono10p", 0x010a0046, {0x123, 0x245, 0x367, 0x089, 0x3ff, 0x201}, 8, 4,
     "\x23\x15\x79\x76\x22\xff\x07\x08", {"\x23\x15\x79\x36", "\x89\xfc\x1f\x20"}},
    {"Mono12p", 0x010c0047, {0x123, 0x456, 0xfed, 0xa5c, 0x789, 0xb01}, 9, 5,
     "\x23\x61\x45\xed\xcf\xa5\x89\x17\xb0", {"\x23\x61\x45\xed\x0f", "\x5c\x9a\x78\x01\x0b"}},
    {"Mono12Packed", 0x010c0006, {0x123, 0x456, 0xfed, 0xa5c, 0x789, 0xb01}, 9, 5,
     "\x12\x63\x45\xfe\xcd\xa5\x78\x19\xb0", {"\x12\x63\x45\xfe\x0d", "\xa5\x9c\x78\xb0\x01"}},
    // clang-format on
};

static struct rig {
    struct aortc_frame frame;
    struct gvsp gvsp;
    struct block block;
    uint8_t bytes[ROOM];
    uint16_t pixels[ROOM];
    int rows, frames, damaged;
    int64_t now_ns;
} rig;

static void note_rows(struct aortc_frame *frame, int rows)
{
    assert_true(frame->format && rows > rig.rows && rows < rig.block.height);
    rig.rows = rows;
}

static void renew_frame(void)
{
    rig.frame = (struct aortc_frame){.pixels = rig.pixels, .rows_ready = note_rows};
    rig.rows = 0;
}

static int end(void **state)
{
    (void)state;
    gvsp_destroy(&rig.gvsp);
    rig = (struct rig){0};
    return 0;
}

static void begin(const char *name, struct block block)
{
    end(NULL);
    rig.block = block;
    rig.block.bytes = rig.bytes;
    struct wire_layout layout = {wire_format_named(name), block.width, .height = block.height};
    require(gvsp_create(&rig.gvsp, layout, ROOM), "out of memory");
    gvsp_restart(&rig.gvsp, block_packet_size(&block));
    renew_frame();
}

/* Ten rows of 8 bytes, in 8 payloads. */
static void begin_plain(uint64_t id, bool extended)
{
    begin("Mono8", (struct block){id, extended, 0x01080001, 8, 10, .step = 10, .size = 80});
    for (size_t i = 0; i < ROOM; i++)
        rig.bytes[i] = i + 1;
}

/* Returns the number of a frame that became whole, or 0. */
static uint64_t offer(const struct datagram *packet)
{
    enum aortc_read_result result;
    while ((result = gvsp_take(&rig.gvsp, &rig.frame, packet->bytes, packet->size, rig.now_ns)) ==
           AORTC_READ_DAMAGED) {
        rig.damaged++;
        renew_frame();
    }
    if (result != AORTC_READ_FRAME)
        return 0;
    uint64_t number = rig.frame.number;
    rig.frames++;
    renew_frame();
    return number;
}

static struct datagram *make(uint64_t id, size_t index)
{
    static struct datagram packet;
    rig.block.id = id;
    block_packet(&rig.block, index, &packet);
    return &packet;
}

static uint64_t send_range(uint64_t id, size_t first, size_t last)
{
    uint64_t number = 0;
    for (size_t index = first; index <= last; index++)
        number += offer(make(id, index));
    return number;
}

static uint64_t send_whole(uint64_t id)
{
    return send_range(id, 0, block_last(&rig.block));
}

static void assert_known(const struct known *known, int padding, size_t step, bool extended)
{
    size_t stride = known->row_size + padding;
    begin(known->name, (struct block){1, extended, known->code, 3, 2, padding, step,
                                      .size = padding ? 2 * stride : known->running_size});
    memset(rig.bytes, FILLER, ROOM);
    for (int row = 0; padding && row < 2; row++)
        memcpy(rig.bytes + row * stride, known->rows[row], known->row_size);
    if (!padding)
        memcpy(rig.bytes, known->running, known->running_size);
    assert_int_equal(send_whole(1), 1);
    for (int i = 0; i < 6; i++)
        assert_int_equal(known->row_size == 3 ? ((uint8_t *)rig.pixels)[i] : rig.pixels[i],
                         known->pixels[i]);
}

static void each_format_has_its_known_bytes_however_packets_split_them(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(knowns); i++)
        for (int padding = 0; padding <= 3; padding++)
            for (size_t step = 1; step <= 20; step++)
                assert_known(&knowns[i], padding, step, step % 2);
}

static void rows_are_announced_as_they_come_and_no_trailer_is_awaited(void **state)
{
    (void)state;
    begin_plain(7, false);
    offer(make(7, 0));
    for (size_t index = 1; index < 8; index++) {
        assert_int_equal(offer(make(7, index)), 0);
        assert_int_equal(rig.rows, index * 10 / 8);
        assert_memory_equal(rig.pixels, rig.bytes, rig.rows * (size_t)8);
    }
    rig.now_ns = 1234;
    struct datagram *last = make(7, 8);
    assert_int_equal(gvsp_take(&rig.gvsp, &rig.frame, last->bytes, last->size, rig.now_ns),
                     AORTC_READ_FRAME);
    assert_int_equal(rig.frame.time_ns, 1234);
}

static void packets_may_come_in_any_order_and_twice(void **state)
{
    (void)state;
    struct random random = {1};
    for (int extended = 0; extended < 2; extended++) {
        begin_plain(1, extended);
        for (int id = 1; id <= 200; id++) {
            size_t order[20];
            for (size_t i = 0; i < COUNT_OF(order); i++) {
                size_t other = random_bits(&random) % (i + 1);
                order[i] = other < i ? order[other] : 0;
                order[other] = i / 2;
            }
            memset(rig.pixels, 0, sizeof rig.pixels);
            for (size_t i = 0; i < COUNT_OF(order); i++)
                offer(make(id, order[i]));
            assert_int_equal(rig.frames, id);
            assert_memory_equal(rig.pixels, rig.bytes, 80);
        }
        assert_int_equal(rig.damaged, 0);
    }
}

static void a_frame_that_lacks_any_packet_is_dropped_and_the_next_is_not(void **state)
{
    (void)state;
    begin_plain(1, false);
    for (size_t lost = 0, id = 1; lost <= 8; lost++, id += 2) {
        for (size_t index = 0; index <= 9; index++)
            if (index != lost)
                assert_int_equal(offer(make(id, index)), 0);
        assert_int_equal(rig.rows, lost ? (lost - 1) * 10 / 8 : 0);
        assert_int_equal(send_range(id + 1, 0, 3), 0);
        assert_int_equal(offer(make(id, lost)), 0);
        assert_int_equal(send_range(id + 1, 4, 8), id + 1);
        assert_int_equal(rig.damaged, lost + 1);
    }
    assert_int_equal(rig.gvsp.counts[GVSP_LATE], 9);
}

static void numbers_run_on_where_ids_wrap(void **state)
{
    (void)state;
    begin_plain(1, false);
    assert_int_equal(send_whole(65534), 65534);
    assert_int_equal(send_whole(65535), 65535);
    assert_int_equal(send_whole(1), 65536);
    assert_int_equal(send_whole(65535), 0);
    assert_int_equal(send_whole(4), 65539);
    begin_plain(1, true);
    assert_int_equal(send_whole(65535), 65535);
    assert_int_equal(send_whole(65536), 65536);
    assert_int_equal(send_whole(UINT64_C(1) << 40), UINT64_C(1) << 40);
}

static void a_camera_that_counts_anew_is_followed(void **state)
{
    (void)state;
    begin_plain(1, false);
    assert_int_equal(send_whole(5000), 5000);
    assert_int_equal(send_whole(20), 20);
    assert_int_equal(send_whole(1), 0);
    rig.now_ns += 100 * NS_PER_MS;
    assert_int_equal(send_whole(2), 2);
    send_range(3, 0, 4);
    gvsp_restart(&rig.gvsp, block_packet_size(&rig.block));
    renew_frame();
    assert_int_equal(send_range(3, 5, 8), 0);
}

static void strays_cost_at_most_the_open_frame(void **state)
{
    (void)state;
    begin_plain(1, false);
    send_range(10, 0, 4);
    for (uint64_t id = 13; id < 65536; id += 997)
        offer(make(id, 5));
    assert_int_equal(send_range(10, 5, 9), 10);
    offer(make(12, 5));
    assert_int_equal(send_whole(11), 11);
    offer(make(30000, 0));
    assert_int_equal(send_whole(12), 12);
}

static void malformed_packets_are_counted_and_change_nothing(void **state)
{
    (void)state;
    static const struct {
        size_t index, at;
        uint8_t value;
        int grown;
        enum gvsp_count count;
    } faults[] = {
        {5, 0, 0x80, 0, GVSP_MALFORMED},   /* the camera's error */
        {5, 3, 0, 0, GVSP_MALFORMED},      /* id 0 */
        {5, 4, 7, 0, GVSP_MALFORMED},      /* multi-part */
        {5, 7, 0, 0, GVSP_MALFORMED},      /* a payload in the leader's place */
        {5, 5, 0xff, 0, GVSP_MALFORMED},   /* far beyond the frame */
        {5, 0, 0, 1, GVSP_MALFORMED},      /* too long */
        {5, 0, 0, -10, GVSP_MALFORMED},    /* empty */
        {5, 0, 0, -18, GVSP_MALFORMED},    /* nothing at all */
        {0, 0, 0, -1, GVSP_MALFORMED},     /* a short leader */
        {0, 11, 2, 0, GVSP_WRONG_LAYOUT},  /* no image */
        {0, 23, 9, 0, GVSP_WRONG_LAYOUT},  /* format */
        {0, 27, 9, 0, GVSP_WRONG_LAYOUT},  /* width */
        {0, 31, 9, 0, GVSP_WRONG_LAYOUT},  /* height */
        {0, 41, 18, 0, GVSP_WRONG_LAYOUT}, /* more padding than there is room for */
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        begin_plain(1, false);
        send_range(1, 0, 4);
        struct datagram *packet = make(2, faults[i].index);
        packet->bytes[faults[i].at] = faults[i].value;
        packet->size += faults[i].grown;
        offer(packet);
        assert_int_equal(rig.gvsp.counts[faults[i].count], 1);
        assert_int_equal(send_range(1, 5, 8), 1);
        assert_memory_equal(rig.pixels, rig.bytes, 80);
    }
}

static void a_payload_that_is_cut_short_leaves_its_frame_incomplete(void **state)
{
    (void)state;
    begin_plain(1, false);
    send_range(1, 0, 7);
    struct datagram *packet = make(1, 8);
    packet->size--;
    assert_int_equal(offer(packet) + offer(make(1, 9)), 0);
    assert_int_equal(offer(make(1, 8)), 1);
}

static void a_fresh_frame_in_mid_readout_gets_every_row(void **state)
{
    (void)state;
    begin_plain(1, false);
    send_range(1, 0, 4);
    renew_frame();
    memset(rig.pixels, 0, sizeof rig.pixels);
    assert_int_equal(send_range(1, 5, 8), 1);
    assert_memory_equal(rig.pixels, rig.bytes, 80);
}

static void packets_shorter_than_agreed_stream_from_the_first_frame(void **state)
{
    (void)state;
    for (size_t more = 1; more < 300; more += 7) {
        begin_plain(1, more % 2);
        gvsp_restart(&rig.gvsp, block_packet_size(&rig.block) + more);
        send_range(1, 0, 4);
        assert_int_equal(rig.rows, 5);
        assert_int_equal(send_range(1, 5, 9), 1);
        assert_memory_equal(rig.pixels, rig.bytes, 80);
        memset(rig.pixels, 0, sizeof rig.pixels);
        assert_int_equal(send_range(2, 4, 9) + send_range(2, 0, 3), 2);
        assert_memory_equal(rig.pixels, rig.bytes, 80);
    }
}

static void packets_that_were_put_by_a_wrong_step_are_not_used(void **state)
{
    (void)state;
    begin_plain(1, false);
    gvsp_restart(&rig.gvsp, block_packet_size(&rig.block) + 10);
    assert_int_equal(send_range(1, 2, 4) + send_range(1, 0, 2) + send_range(1, 4, 9), 0);
    assert_int_equal(rig.rows, 2);
    assert_int_equal(send_range(1, 3, 3), 1);
    assert_memory_equal(rig.pixels, rig.bytes, 80);
}

static void a_leader_may_come_long_before_its_pixels_or_within_the_frame_before(void **state)
{
    (void)state;
    begin_plain(1, false);
    offer(make(1, 0));
    rig.now_ns += 3600 * NS_PER_S;
    for (uint64_t id = 1; id <= 4; id++) {
        memset(rig.pixels, 0, sizeof rig.pixels);
        send_range(id, 1, 6);
        offer(make(id + 1, 0));
        assert_int_equal(send_range(id, 7, 9), id);
        assert_memory_equal(rig.pixels, rig.bytes, 80);
    }
    assert_int_equal(rig.damaged, 0);
}

/* A chunk of `before` bytes, unless that is 0, then one of `length`, then one of 4. */
static const uint8_t *lay_chunks(size_t before, size_t length)
{
    for (size_t i = 0; i < ROOM; i++)
        rig.bytes[i] = i + 1;
    uint8_t *image = before ? chunk_close(rig.bytes, before) : rig.bytes;
    rig.block.size = chunk_close(chunk_close(image, length), 4) - rig.bytes;
    rig.block.chunked = true;
    return image;
}

static void the_image_among_chunks_is_found_and_then_streams(void **state)
{
    (void)state;
    for (size_t before = 0; before <= 24; before += 12) {
        begin_plain(1, false);
        const uint8_t *image = lay_chunks(before, 80);
        size_t last = block_last(&rig.block);
        assert_int_equal(send_range(1, 0, last - 1) + rig.rows, 0);
        assert_int_equal(offer(make(1, last)), 1);
        assert_memory_equal(rig.pixels, image, 80);
        memset(rig.pixels, 0, sizeof rig.pixels);
        send_range(2, 0, 6);
        assert_int_equal(rig.rows, (60 - (image - rig.bytes)) / 8);
        assert_int_equal(send_range(2, 7, last - 1), 2);
        assert_memory_equal(rig.pixels, image, 80);
    }
}

static void an_image_that_moves_among_its_chunks_costs_one_frame(void **state)
{
    (void)state;
    begin_plain(1, false);
    rig.block.chunked = true;
    assert_int_equal(send_whole(1), 1); /* a bare image */
    gvsp_restart(&rig.gvsp, block_packet_size(&rig.block));
    lay_chunks(0, 80);
    assert_int_equal(send_whole(2), 2);
    const uint8_t *image = lay_chunks(12, 80);
    assert_int_equal(send_whole(3), 0);
    assert_int_equal(send_whole(4), 4);
    assert_memory_equal(rig.pixels, image, 80);
}

static void chunks_without_exactly_one_image_are_not_used(void **state)
{
    (void)state;
    static const size_t lengths[][2] = {{0, 76}, {0, 100}, {80, 80}};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        begin_plain(1, false);
        lay_chunks(lengths[i][0], lengths[i][1]);
        assert_int_equal(send_whole(1) + send_whole(2), 0);
        assert_int_equal(rig.gvsp.counts[GVSP_WRONG_LAYOUT], 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_has_its_known_bytes_however_packets_split_them),
        cmocka_unit_test(rows_are_announced_as_they_come_and_no_trailer_is_awaited),
        cmocka_unit_test(packets_may_come_in_any_order_and_twice),
        cmocka_unit_test(a_frame_that_lacks_any_packet_is_dropped_and_the_next_is_not),
        cmocka_unit_test(numbers_run_on_where_ids_wrap),
        cmocka_unit_test(a_camera_that_counts_anew_is_followed),
        cmocka_unit_test(strays_cost_at_most_the_open_frame),
        cmocka_unit_test(malformed_packets_are_counted_and_change_nothing),
        cmocka_unit_test(a_payload_that_is_cut_short_leaves_its_frame_incomplete),
        cmocka_unit_test(a_fresh_frame_in_mid_readout_gets_every_row),
        cmocka_unit_test(packets_shorter_than_agreed_stream_from_the_first_frame),
        cmocka_unit_test(packets_that_were_put_by_a_wrong_step_are_not_used),
        cmocka_unit_test(a_leader_may_come_long_before_its_pixels_or_within_the_frame_before),
        cmocka_unit_test(the_image_among_chunks_is_found_and_then_streams),
        cmocka_unit_test(an_image_that_moves_among_its_chunks_costs_one_frame),
        cmocka_unit_test(chunks_without_exactly_one_image_are_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, end);
}
