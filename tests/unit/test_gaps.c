/* Frames as Aravis lays them out from packets that are shorter than agreed. */
#include "base/core/common.h"
#include "base/core/random.h"
#include "camera/gaps.h"
#include "tests/support/test.h"

enum { ROOM = 4096, MOST = 1200, PACKET_SIZE = 236, STRIDE = 200, EXTENDED_STRIDE = 188 };

static struct gaps gaps;
static struct gaps_stain stain;
static uint8_t buffer[ROOM], frame[MOST];

static int begin(void **state)
{
    (void)state;
    stain = (struct gaps_stain){0, ROOM};
    return !gaps_create(&gaps, ROOM);
}

static int end(void **state)
{
    (void)state;
    gaps_destroy(&gaps);
    return 0;
}

/* The packet at `cut` lacks four bytes. */
static bool receive(size_t size, size_t least, size_t stride, size_t step, size_t cut)
{
    gaps_wipe(&gaps, buffer, stain);
    size_t received = 0;
    for (size_t i = 0; i * step < size; i++) {
        size_t length = LESSER(step, size - i * step) - (i == cut ? 4 : 0);
        memcpy(buffer + i * stride, frame + i * step, length);
        received += length;
    }
    return gaps_close(&gaps, buffer, received, least, &stain);
}

static void any_step_is_found_in_the_first_frame_whatever_it_shows(void **state)
{
    (void)state;
    struct random random = {1};
    for (int trial = 0; trial < 5000; trial++) {
        size_t stride = trial % 2 ? STRIDE : EXTENDED_STRIDE;
        size_t step = stride - 4 * (size_t)random_below(&random, 24);
        size_t size = 3 * STRIDE + random_below(&random, MOST - 3 * STRIDE);
        for (size_t i = 0; i < size; i++)
            frame[i] = trial % 3 ? random_bits(&random) : (uint64_t)trial / 3;
        stain = (struct gaps_stain){0, ROOM};
        gaps_restart(&gaps, PACKET_SIZE);
        for (int repeat = 0; repeat < 2; repeat++) {
            assert_true(receive(size, size, stride, step, SIZE_MAX));
            assert_memory_equal(buffer, frame, size);
        }
    }
}

static void full_packets_need_only_their_chunks_wiped(void **state)
{
    (void)state;
    gaps_restart(&gaps, PACKET_SIZE);
    for (size_t size = 1100; size >= 1000; size -= 20) {
        assert_true(receive(size, 1000, STRIDE, STRIDE, SIZE_MAX));
        assert_int_equal(stain.end - stain.begin, size - 1000);
    }
}

static void a_packet_cut_short_spoils_a_frame_even_if_chunks_make_up_its_size(void **state)
{
    (void)state;
    memset(frame, 0, sizeof frame);
    for (size_t step = STRIDE - 8; step <= STRIDE; step += 8)
        for (size_t cut = 0; cut < 5; cut++) {
            gaps_restart(&gaps, PACKET_SIZE);
            assert_false(receive(1100, 1000, STRIDE, step, cut));
            assert_true(receive(1100, 1000, STRIDE, step, SIZE_MAX));
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_step_is_found_in_the_first_frame_whatever_it_shows),
        cmocka_unit_test(full_packets_need_only_their_chunks_wiped),
        cmocka_unit_test(a_packet_cut_short_spoils_a_frame_even_if_chunks_make_up_its_size),
    };
    return cmocka_run_group_tests(tests, begin, end);
}
