#include "kernels/half.h"
#include "tests/support/test.h"

#include <float.h>

#define SIGN 0x8000
#define INFINITE 0x7c00 /* and above it, NaN; half.h takes neither */

/* From the definition of binary16. */
static double value_of(int half)
{
    int exponent = half >> 10 & 31, fraction = half & 1023;
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return half & SIGN ? -magnitude : magnitude;
}

static void every_finite_half_converts_exactly(void **state)
{
    (void)state;
    for (int half = 0; half <= UINT16_MAX; half++) {
        if ((half & ~SIGN) >= INFINITE)
            continue;
        assert_near(half_to_float(half), value_of(half), 0);
        assert_int_equal(half_from_float(half_to_float(half)), half);
    }
}

static void rounds_to_nearest_and_ties_to_even(void **state)
{
    (void)state;
    for (int half = 0; half <= UINT16_MAX; half++) {
        if ((half & ~SIGN) + 1 >= INFINITE)
            continue;
        float middle = (float)((value_of(half) + value_of(half + 1)) / 2);
        assert_int_equal(half_from_float(nextafterf(middle, 0)), half);
        assert_int_equal(half_from_float(middle), half + half % 2);
        assert_int_equal(half_from_float(nextafterf(middle, 2 * middle)), half + 1);
    }
}

static void scale_brings_any_row_near_the_top(void **state)
{
    (void)state;
    for (int exponent = -110; exponent <= FLT_MAX_EXP; exponent++) {
        float largest = ldexpf(nextafterf(1, 0), exponent);
        float row[] = {0, largest / 1000, -largest};
        float scale = half_row_scale(row, 3);
        assert_true(largest / scale >= 0x1p13 && largest / scale <= 0x1p14);
        double stored = half_to_float(half_from_float(row[1] / scale));
        assert_near(stored * scale / row[1], 1, 0x1p-11);
    }
}

static void scale_is_normal_for_a_row_of_next_to_nothing(void **state)
{
    (void)state;
    assert_true(isnormal(half_row_scale((float[]){0}, 1)));
    assert_true(isnormal(half_row_scale((float[]){FLT_TRUE_MIN}, 1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_finite_half_converts_exactly),
        cmocka_unit_test(rounds_to_nearest_and_ties_to_even),
        cmocka_unit_test(scale_brings_any_row_near_the_top),
        cmocka_unit_test(scale_is_normal_for_a_row_of_next_to_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
