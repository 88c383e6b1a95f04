/* The benchmark's statistics, its schedule and its placing of threads. */
#include "base/os/clock.h"
#include "bench/cores.h"
#include "bench/schedule.h"
#include "bench/stats.h"
#include "tests/support/test.h"

#include <sched.h>

static void percentiles_are_by_nearest_rank(void **state)
{
    (void)state;
    static float times[20000];
    for (int i = 0; i < 20000; i++)
        times[i] = (float)(i * 7919 % 20000 + 1);
    struct stats stats;
    stats_gather(&stats, times, 20000);
    assert_near(stats.p50_us, 10000, 0);
    assert_near(stats.p99_us, 19800, 0);
    assert_near(stats.p999_us, 19980, 0);
    assert_near(stats.p9999_us, 19998, 0);
    assert_near(stats.max_us, 20000, 0);
    assert_near(stats_resolved_percentile(&stats), 99.99, 0);
    stats_gather(&stats, times, 999);
    assert_near(stats.p999_us, stats.max_us, 0);
    assert_near(stats_resolved_percentile(&stats), 99, 0);
}

static void a_late_frame_is_missed_but_keeps_its_time(void **state)
{
    (void)state;
    float times[] = {NAN, 12, 1000, 1000.5F, NAN, 10, 9e9F, 0};
    assert_int_equal(stats_missed(times, 8, 1000), 4);
    struct stats stats;
    stats_gather(&stats, times, 8);
    assert_int_equal(stats.count, 6);
    assert_near(stats.p50_us, 12, 0);
    assert_near(stats.max_us, 9e9F, 0);
    assert_int_equal(stats.bins[0], 1);
    assert_int_equal(stats.bins[STATS_BINS - 1], 1);
}

static void a_time_falls_in_the_bin_that_holds_it(void **state)
{
    (void)state;
    struct stats stats;
    stats_gather(&stats, (float[]){14.4F}, 1);
    for (int bin = 0; bin < STATS_BINS; bin++)
        assert_int_equal(stats.bins[bin],
                         stats_bin_us(bin) <= 14.4 && 14.4 < stats_bin_us(bin + 1));
}

static void no_times_give_no_figures(void **state)
{
    (void)state;
    struct stats stats;
    stats_gather(&stats, (float[]){NAN, NAN}, 2);
    assert_int_equal(stats.count, 0);
    assert_true(isnan(stats.p50_us) && isnan(stats.max_us));
}

static void strips_spread_evenly_over_half_a_period_without_drift(void **state)
{
    (void)state;
    struct schedule schedule = schedule_make(1000, 16, 0);
    schedule.start_ns = 7;
    for (int strip = 0; strip < 16; strip++)
        assert_int_equal(schedule_strip_ns(&schedule, 3, strip), 3000007 + 31250 * (strip + 1));
    schedule = schedule_make(300, 1, 0);
    assert_int_equal(schedule_last_pixel_ns(&schedule, 3000000), 10000 * NS_PER_S + 1666667);
}

static void a_camera_that_is_behind_loses_frames_but_never_the_last(void **state)
{
    (void)state;
    struct schedule schedule = schedule_make(1000, 16, 500);
    assert_int_equal(schedule_catch_up(&schedule, 5, 6499999), 5);
    assert_int_equal(schedule_catch_up(&schedule, 5, 6500000), 6);
    assert_int_equal(schedule_catch_up(&schedule, 5, 20 * NS_PER_MS), 19);
    assert_int_equal(schedule_catch_up(&schedule, 5, NS_PER_S), schedule_total(&schedule) - 1);
}

static void the_rate_drops_only_where_the_work_needs_it(void **state)
{
    (void)state;
    assert_near(schedule_rate_for(1000, 15, 1), 1000, 0);
    assert_near(schedule_rate_for(1000, 750, 1), 1000, 0);
    assert_near(schedule_rate_for(1000, 760, 1), 750, 0);
    assert_near(schedule_rate_for(500, 760, 1), 500, 0);
    assert_near(schedule_rate_for(1000, 17000, 1), 40, 0);
    assert_near(schedule_rate_for(1000, 60000, 1), 10, 0);
    assert_near(schedule_rate_for(1000, 500, 0.5), 1000, 0);
    assert_near(schedule_rate_for(1000, 510, 0.5), 750, 0);
    assert_near(schedule_rate_for(1000, 17000, 0.5), 25, 0);
}

static void a_lower_rate_never_needs_more_room(void **state)
{
    (void)state;
    static const size_t frames[] = {0, 1, 100, 107, 5000};
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++)
        for (int rate_hz = 1; rate_hz < 2000; rate_hz++) {
            assert_true(schedule_room(rate_hz, frames[i]) > 100);
            assert_true(schedule_room(rate_hz, frames[i]) <= schedule_room(rate_hz + 1, frames[i]));
        }
}

static void threads_share_cores_only_when_the_list_runs_out(void **state)
{
    (void)state;
    struct cores cores = {3, {4, 6, 8}, 50};
    for (int thread = 0; thread < 3; thread++)
        assert_false(cores_wish(&cores, thread, 3).shared);
    for (int thread = 0; thread < 4; thread++) {
        struct thread_wish wish = cores_wish(&cores, thread, 4);
        assert_int_equal(wish.core, cores.list[thread % 3]);
        assert_int_equal(wish.shared, wish.core == 4);
        assert_int_equal(wish.priority, 50);
    }
}

static void chosen_cores_are_allowed_distinct_and_keep_a_named_one(void **state)
{
    (void)state;
    cpu_set_t unused;
    assert_int_equal(sched_getaffinity(0, sizeof unused, &unused), 0);
    int named = sched_getcpu();
    struct cores cores = {2, {THREAD_ANY_CORE, named}, 0};
    cores_complete(&cores, NULL);
    assert_int_equal(cores.list[CORE_OUTPUT], named);
    bool alone = CPU_COUNT(&unused) == 1;
    for (int i = alone; i < cores.count; i++) {
        assert_true(CPU_ISSET(cores.list[i], &unused));
        CPU_CLR(cores.list[i], &unused);
    }
    assert_true(CPU_COUNT(&unused) == 0 || cores.count == CORES_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_by_nearest_rank),
        cmocka_unit_test(a_late_frame_is_missed_but_keeps_its_time),
        cmocka_unit_test(a_time_falls_in_the_bin_that_holds_it),
        cmocka_unit_test(no_times_give_no_figures),
        cmocka_unit_test(strips_spread_evenly_over_half_a_period_without_drift),
        cmocka_unit_test(a_camera_that_is_behind_loses_frames_but_never_the_last),
        cmocka_unit_test(the_rate_drops_only_where_the_work_needs_it),
        cmocka_unit_test(a_lower_rate_never_needs_more_room),
        cmocka_unit_test(threads_share_cores_only_when_the_list_runs_out),
        cmocka_unit_test(chosen_cores_are_allowed_distinct_and_keep_a_named_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
