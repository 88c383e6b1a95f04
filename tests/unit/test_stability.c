#include "ao/control/delay.h"
#include "ao/control/stability.h"
#include "base/core/common.h"
#include "tests/support/test.h"

static int find_unstable(const struct law_spec *spec, double gain, double leak)
{
    for (int mode = 0; mode < GREATER(spec->mode_count, 1); mode++)
        if (!stability_of_mode(spec, mode, gain, leak))
            return mode;
    return -1;
}

static void an_integrator_rings_where_theory_says(void **state)
{
    (void)state;
    for (int delay = 1; delay <= DELAY_MOST; delay++)
        assert_near(stability_integrator_limit(delay, 0), 2 * sin(M_PI / (4 * delay - 2)), 1e-9);
    assert_near(stability_integrator_limit(1, 0.1), 1.9, 1e-9);
    assert_near(stability_integrator_limit(0.3, 0.1), 1.9, 1e-9);
    assert_near(stability_integrator_limit(1.5, 0), 2, 1e-9);
}

static void half_a_frame_is_the_mean_of_two(void **state)
{
    (void)state;
    assert_near(cabs(delay_response(2.5, 0.5)), 0, 1e-12);
    assert_near(carg(delay_response(2.5, 0.1)), -2 * M_PI * 0.25, 1e-12);
}

/* b0 / (1 - q) with a delay of 2 is an integrator of that gain. */
static void a_filter_counts_for_each_mode(void **state)
{
    (void)state;
    const float rows[3][4] = {{0.9F, 0, 1, -1}, {0, 0, 1, -1}, {1.1F, 0, 1, -1}};
    struct law_spec spec = {LAW_IIR, .mode_count = 3, .filter = {*rows, 3, 1, 2}, .delay = 2};
    assert_int_equal(find_unstable(&spec, 1, 0), 2);
    assert_int_equal(find_unstable(&spec, 0.9, 0), -1);
    spec.mode_gains = (const float[]){1.3F, 1, 1};
    assert_int_equal(find_unstable(&spec, 0.9, 0), 0);
}

/* With a true model only its own pole, 1 - gain - leak, is left. */
static void pol_does_not_mind_the_delay(void **state)
{
    (void)state;
    struct law_spec spec = {LAW_POL, .mode_count = 2, .mode_leaks = (const float[]){0, 0.2F},
                            .delay = 7.4};
    assert_int_equal(find_unstable(&spec, 1.79, 0.5), -1);
    assert_int_equal(find_unstable(&spec, 1.81, 0.5), 1);
}

/* Double precision loses these poles. */
static void eight_narrow_notches_are_told_apart(void **state)
{
    (void)state;
    struct law_spec spec = {LAW_IIR, .notch_count = 8, .frame_rate_hz = 3000, .delay = 2};
    for (int i = 0; i < spec.notch_count; i++)
        spec.notches[i] = (struct law_notch){12.0 * (i + 1), 0.5, 20};
    for (int tenths = 1; tenths <= 12; tenths++)
        if (tenths != 10)
            assert_int_equal(find_unstable(&spec, tenths / 10.0, 0.01), -(tenths < 10));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_integrator_rings_where_theory_says),
        cmocka_unit_test(half_a_frame_is_the_mean_of_two),
        cmocka_unit_test(a_filter_counts_for_each_mode),
        cmocka_unit_test(pol_does_not_mind_the_delay),
        cmocka_unit_test(eight_narrow_notches_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
