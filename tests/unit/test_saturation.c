#include "base/core/saturation.h"
#include "tests/support/test.h"

static unsigned count(struct saturation *saturation, uint16_t a, uint16_t b, float stated)
{
    const uint16_t pixels[] = {100, a, UINT16_MAX,
                               100, b, UINT16_MAX}; /* the last column is another's */
    struct pixel_rows rows = {pixels, PIXEL_U16, PIXEL_U16, 2, 3, 2};
    return saturation_count(saturation, rows, saturation_brightest(rows), stated);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_top_of_10_to_14_bits_is_found_at_either_end_of_the_word),
        cmocka_unit_test(one_pixel_counts_once_it_stays),
        cmocka_unit_test(a_camera_with_more_bits_is_not_saturated_until_it_has_fewer),
    };
    return cmocka_run_group_tests_name("saturation", tests, NULL, NULL);
}
