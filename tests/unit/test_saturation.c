#include "base/core/saturation.h"
#include "tests/support/test.h"

static unsigned count(struct saturation *saturation, uint16_t a, uint16_t b, float stated)
{
    const uint16_t pixels[] = {100, a, UINT16_MAX,
                               100, b, UINT16_MAX}; /* the last column is another's */
    struct saturation_tally whole = {0}, by_rows = {0};
    saturation_take(&whole, (struct pixel_rows){pixels, PIXEL_U16, PIXEL_U16, 2, 3, 2}, stated);
    for (size_t row = 0; row < 2; row++)
        saturation_take(
            &by_rows, (struct pixel_rows){pixels + 3 * row, PIXEL_U16, PIXEL_U16, 2, 3, 1}, stated);
    unsigned found =
        saturation_count(&(struct saturation){saturation->highest, saturation->age}, by_rows);
    assert_int_equal(saturation_count(saturation, whole), found);
    return found;
}

static void the_top_of_10_to_14_bits_is_found_at_either_end_of_the_word(void **state)
{
    (void)state;
    for (int bits = 10; bits <= 14; bits++) {
        int low = (1 << bits) - 1, high = low << (16 - bits);
        assert_int_equal(count(&(struct saturation){0}, low, low, 0), 2);
        assert_int_equal(count(&(struct saturation){0}, high, high, 0), 2);
        assert_int_equal(count(&(struct saturation){0}, low - 1, low - 1, 0), 0);
        assert_int_equal(count(&(struct saturation){0}, low, low, (float)low + 1), 0);
    }
}

static void one_pixel_counts_once_it_stays(void **state)
{
    (void)state;
    struct saturation saturation = {0};
    assert_int_equal(count(&saturation, 4095, 4000, 0), 0);
    assert_int_equal(count(&saturation, 4095, 4000, 0), 1);
}

static void a_camera_with_more_bits_is_not_saturated_until_it_has_fewer(void **state)
{
    (void)state;
    struct saturation saturation = {0};
    assert_int_equal(count(&saturation, 4095, 4096, 0), 0);
    for (int frame = 0; frame < 4096; frame++)
        assert_int_equal(count(&saturation, 4095, 4095, 0), 0);
    assert_int_equal(count(&saturation, 4095, 4095, 0), 2);
}

static void a_large_frame_is_counted_whole(void **state)
{
    (void)state;
    static uint8_t pixels[100000];
    memset(pixels, UINT8_MAX, sizeof pixels);
    struct saturation_tally tally = {0};
    saturation_take(&tally, (struct pixel_rows){pixels, PIXEL_U8, PIXEL_U8, 1000, 1000, 100}, 0);
    assert_int_equal(saturation_count(&(struct saturation){0}, tally), sizeof pixels);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_top_of_10_to_14_bits_is_found_at_either_end_of_the_word),
        cmocka_unit_test(a_large_frame_is_counted_whole),
        cmocka_unit_test(one_pixel_counts_once_it_stays),
        cmocka_unit_test(a_camera_with_more_bits_is_not_saturated_until_it_has_fewer),
    };
    return cmocka_run_group_tests_name("saturation", tests, NULL, NULL);
}
