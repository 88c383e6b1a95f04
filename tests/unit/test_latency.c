#include "base/core/common.h"
#include "base/core/random.h"
#include "base/os/clock.h"
#include "rtc/loop/latency.h"
#include "tests/support/test.h"

#define SAMPLES 10000

static struct latency latency;

/* Never below the truth, and above it by a bin at most. */
static void assert_percentile(double fraction, int64_t true_ns)
{
    double found_us = latency_percentile_us(&latency, fraction);
    double true_us = (double)true_ns / NS_PER_US;
    require(found_us >= true_us && found_us <= 1.016 * true_us, "%g gives %.3f us, not %.3f",
            fraction, found_us, true_us);
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void percentiles_match_the_sorted_times(void **state)
{
    (void)state;
    static int64_t times_ns[SAMPLES];
    struct random random = {1};
    latency_clear(&latency);
    for (int i = 0; i < SAMPLES; i++) {
        times_ns[i] = (int64_t)pow(10, random_uniform(&random, 0, 11));
        latency_add(&latency, times_ns[i]);
    }
    qsort(times_ns, SAMPLES, sizeof *times_ns, compare_times);
    const int ranks[] = {1, 100, 2500, 5000, 9900, 9990};
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        assert_percentile((double)ranks[i] / SAMPLES, times_ns[ranks[i] - 1]);
    assert_near(latency_percentile_us(&latency, 1), (double)times_ns[SAMPLES - 1] / NS_PER_US, 0);
}

static void bins_are_narrow_on_both_sides_of_every_power_of_two(void **state)
{
    (void)state;
    for (int64_t power = 1; power < 120 * NS_PER_S; power *= 2)
        for (int64_t ns = power - 1; ns <= power + 1; ns++) {
            latency_clear(&latency);
            latency_add(&latency, ns);
            latency_add(&latency, INT64_MAX);
            assert_percentile(0.5, ns);
        }
}

static void one_slow_frame_in_a_thousand_shows_only_in_the_maximum(void **state)
{
    (void)state;
    latency_clear(&latency);
    for (int i = 0; i < 999; i++)
        latency_add(&latency, 20 * NS_PER_US);
    latency_add(&latency, 3600 * NS_PER_S);
    assert_percentile(0.999, 20 * NS_PER_US);
    assert_near(latency_percentile_us(&latency, 1), 3600e6, 0);
}

static void nothing_and_negative_times_give_zero(void **state)
{
    (void)state;
    latency_add(&latency, NS_PER_S);
    latency_clear(&latency);
    assert_percentile(0.5, 0);
    assert_percentile(1, 0);
    latency_add(&latency, -5);
    latency_add(&latency, INT64_MIN);
    assert_percentile(1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_match_the_sorted_times),
        cmocka_unit_test(bins_are_narrow_on_both_sides_of_every_power_of_two),
        cmocka_unit_test(one_slow_frame_in_a_thousand_shows_only_in_the_maximum),
        cmocka_unit_test(nothing_and_negative_times_give_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
