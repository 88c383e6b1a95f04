/* Each limit by itself. The rig's mirror checks every command too. */
#include "tests/support/guard_rig.h"

#include <errno.h>
#include <float.h>

#define COLUMNS 6

static int set_up(void **state)
{
    *state = guard_rig_create(1, COLUMNS);
    return 0;
}

static int tear_down(void **state)
{
    guard_rig_destroy(*state);
    return 0;
}

#define rig_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define SHAPE(...) ((const float[COLUMNS]){__VA_ARGS__})

static void assert_command(const struct guard_rig *rig, const float *expected, double tolerance)
{
    for (int i = 0; i < COLUMNS; i++)
        assert_near(rig->shapes[0][i], expected[i], tolerance);
}

static void test_a_demand_that_is_not_finite_repeats_the_last_command(void **state)
{
    struct guard_rig *rig = *state;
    guard_rig_start(rig);
    assert_int_equal(guard_rig_send(rig, SHAPE(0.5F, -0.25F)).clipped, 0);
    const float bad[] = {NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < COLUMNS * COUNT_OF(bad); i++) {
        float shape[COLUMNS] = {0};
        shape[i % COLUMNS] = bad[i / COLUMNS];
        assert_true(guard_rig_send(rig, shape).refused);
        assert_command(rig, SHAPE(0.5F, -0.25F), 0);
    }
    struct demand overflow = {SHAPE(FLT_MAX), SHAPE(FLT_MAX), 1};
    assert_true(guard_send(rig->guard, overflow, 0).refused);
}

static void test_limits_are_rounded_inwards(void **state)
{
    struct guard_rig *rig = *state;
    rig->min = -0.3; /* both are further out as floats */
    rig->max = 0.1;
    rig->has_ranges = true;
    rig->high[2] = 0.05;
    rig->low[3] = -0.2;
    guard_rig_start(rig);
    assert_int_equal(guard_rig_send(rig, SHAPE(0.1F, -0.3F, 5, -5)).clipped, 4);
    assert_command(rig, SHAPE(0.1F, -0.3F, 0.05F, -0.2F), 4e-8);
    assert_int_equal(guard_saturation(rig->guard).saturated, 4);
    struct error error;
    assert_succeeds(
        guard_check_shape(&rig->limits, SHAPE(0.1F, -0.3F, 0.05F, -0.2F), COLUMNS, &error), error);
    assert_false(guard_check_shape(&rig->limits, SHAPE(0, 0, 0.0501F), COLUMNS, &error));
    assert_contains(error.text, "actuator 2");
}

static void test_a_ramp_takes_whole_steps_and_is_not_saturation(void **state)
{
    struct guard_rig *rig = *state;
    rig->max_step = 0.1;
    guard_rig_start(rig);
    assert_int_equal(guard_rig_send(rig, SHAPE(0.95F, -7, 0.05F)).clipped, 2);
    assert_command(rig, SHAPE(0.1F, -0.1F, 0.05F), 1e-8);
    assert_int_equal(guard_saturation(rig->guard).saturated, 0);
    assert_int_equal(guard_rig_ramp(rig, SHAPE(0.95F, -7, 0.05F), 100), 10);
    assert_command(rig, SHAPE(0.95F, -1, 0.05F), 0);
    assert_int_equal(guard_saturation(rig->guard).saturated, 1);
}

static void test_resting_on_a_limit_is_not_saturation(void **state)
{
    struct guard_rig *rig = *state;
    rig->min = 0;
    guard_rig_start(rig);
    guard_rig_send(rig, SHAPE(0, 0, -1));
    assert_int_equal(guard_saturation(rig->guard).saturated, 1);
}

static void test_after_a_failed_send_the_step_holds_from_both_commands(void **state)
{
    struct guard_rig *rig = *state;
    rig->max_step = 0.25;
    guard_rig_start(rig);
    rig->send_errno = EIO;
    assert_int_equal(guard_rig_send(rig, SHAPE(1, 1)).send_errno, EIO);
    assert_true(guard_driven(rig->guard));
    assert_false(guard_arrived(rig->guard, demand_of_shape(SHAPE(0))));
    rig->send_errno = 0;
    guard_rig_send(rig, SHAPE(1, -1));
    assert_command(rig, SHAPE(0.25F, 0), 0);
    guard_rig_send(rig, SHAPE(1, -1));
    assert_command(rig, SHAPE(0.5F, -0.25F), 0);
    assert_int_equal(rig->journal.attempts, 3);
    assert_int_equal(rig->journal.count, 2);
}

static void test_only_a_send_changes_the_journal(void **state)
{
    struct guard_rig *rig = *state;
    rig->max_sum = 1;
    guard_rig_start(rig);
    guard_rig_send(rig, SHAPE(0.5F));
    guard_rehearse(rig->guard, demand_of_shape(SHAPE(0, 1)));
    assert_false(guard_arrived(rig->guard, demand_of_shape(SHAPE(0, 1, 1))));
    assert_memory_equal(rig->journal.commands[rig->journal.newest], SHAPE(0.5F),
                        COLUMNS * sizeof(float));
}

static void test_one_pair_at_its_limit_leaves_the_rest_free(void **state)
{
    struct guard_rig *rig = *state;
    rig->max_difference = 0.25;
    guard_rig_start(rig);
    for (int i = 1; i < 20; i++) {
        float far = 0.01F * (float)i;
        assert_int_equal(guard_rig_send(rig, SHAPE(1, 0, 0, far, far, far)).clipped, 1);
        assert_command(rig, SHAPE(0.25F, 0, 0, far, far, far), 0);
        assert_int_equal(guard_saturation(rig->guard).saturated, 1);
    }
}

static void test_two_that_part_give_way_in_proportion(void **state)
{
    struct guard_rig *rig = *state;
    rig->max_difference = 0.4;
    guard_rig_start(rig);
    guard_rig_send(rig, SHAPE(0.6F, -0.2F));
    assert_command(rig, SHAPE(0.3F, -0.1F), 1e-7);
}

static void test_the_sum_stops_the_move_where_it_reaches_the_limit(void **state)
{
    struct guard_rig *rig = *state;
    rig->max_sum = 1;
    guard_rig_start(rig);
    assert_int_equal(guard_rig_send(rig, SHAPE(0.25F, -0.75F)).clipped, 0);
    guard_rig_send(rig, SHAPE(0.25F, 0, 0.75F, -0.75F));
    assert_command(rig, SHAPE(0.25F, -0.75F), 0);
    guard_rig_send(rig, SHAPE(0.25F));
    guard_rig_send(rig, SHAPE(0.25F, 0, 0.6F, -0.9F));
    assert_command(rig, SHAPE(0.25F, 0, 0.3F, -0.45F), 1e-3);
    assert_int_equal(guard_saturation(rig->guard).saturated, 2);
}

static void test_a_ramp_keeps_the_sum_between_two_shapes_that_use_all_of_it(void **state)
{
    struct guard_rig *rig = *state;
    rig->max_sum = 1;
    rig->max_step = 0.01;
    rig->flat[0] = 1;
    guard_rig_start(rig);
    const float *spread = SHAPE(0, 0.25F, -0.25F, 0.25F, 0.25F);
    guard_rig_send(rig, spread);
    assert_int_equal(guard_saturation(rig->guard).saturated, 0);
    guard_rig_ramp(rig, spread, 101);
    assert_command(rig, spread, 0);
}

static void test_disabled_and_slaved_actuators_are_neither_clipped_nor_saturated(void **state)
{
    struct guard_rig *rig = *state;
    memcpy(rig->flat, SHAPE(0.1F, 0.2F, 0.3F, 0.4F), COLUMNS * sizeof(float));
    rig->disabled[0] = true;
    guard_rig_add_slave(rig, 2, 3, 0.25F);
    guard_rig_add_slave(rig, 2, 1, 0.5F);
    guard_rig_start(rig);
    assert_int_equal(guard_rig_send(rig, SHAPE(9, 0.6F, -9, 0)).clipped, 0);
    assert_int_equal(guard_saturation(rig->guard).saturated, 0);
    assert_command(rig, SHAPE(0.1F, 0.6F, 0.4F, 0), 1e-7);
    assert_true(guard_arrived(rig->guard, demand_of_shape(SHAPE(0, 0.6F, 0, 0))));
}

static void test_a_slave_at_its_limit_holds_back_only_its_master(void **state)
{
    struct guard_rig *rig = *state;
    guard_rig_add_slave(rig, 0, 1, 2);
    guard_rig_start(rig);
    for (int i = 1; i < 20; i++) {
        float far = 0.01F * (float)i;
        guard_rig_send(rig, SHAPE(0, 0.9F, 0, 0, 0, far));
        assert_command(rig, SHAPE(1, 0.5F, 0, 0, 0, far), 0.01);
        assert_near(rig->shapes[0][5], far, 0);
        assert_int_equal(guard_saturation(rig->guard).saturated, 1);
    }
}

static void test_a_shape_is_checked_against_every_limit(void **state)
{
    struct guard_rig *rig = *state;
    rig->max_difference = 0.7;
    rig->max_sum = 1.5;
    rig->disabled[5] = true;
    guard_rig_add_slave(rig, 0, 1, 2);
    guard_rig_start(rig);
    const struct {
        const float *shape;
        const char *words;
    } cases[] = {{SHAPE(0, 0, NAN), "actuator 2"},
                 {SHAPE(0, 0.6F), "slave 0"},
                 {SHAPE(0, 0, 0.4F, -0.4F), "neighbours 2 and 3"},
                 {SHAPE(0, 0, 0, 0.3F, 0.8F, 0.8F), "neighbours 4 and 5"},
                 {SHAPE(0, 0.3F, 0.4F, 0.4F), "add up to 1.7"}};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(guard_check_shape(&rig->limits, cases[i].shape, COLUMNS, &error));
        assert_contains(error.text, cases[i].words);
    }
    assert_succeeds(guard_check_shape(&rig->limits, SHAPE(0, 0.1F), COLUMNS, &error), error);
    assert_false(guard_check_park(&rig->limits, SHAPE(0, 0.1F), COLUMNS, &error));
    assert_contains(error.text, "masters put it at 0.2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_a_demand_that_is_not_finite_repeats_the_last_command),
        rig_test(test_limits_are_rounded_inwards),
        rig_test(test_a_ramp_takes_whole_steps_and_is_not_saturation),
        rig_test(test_resting_on_a_limit_is_not_saturation),
        rig_test(test_after_a_failed_send_the_step_holds_from_both_commands),
        rig_test(test_only_a_send_changes_the_journal),
        rig_test(test_one_pair_at_its_limit_leaves_the_rest_free),
        rig_test(test_two_that_part_give_way_in_proportion),
        rig_test(test_the_sum_stops_the_move_where_it_reaches_the_limit),
        rig_test(test_a_ramp_keeps_the_sum_between_two_shapes_that_use_all_of_it),
        rig_test(test_disabled_and_slaved_actuators_are_neither_clipped_nor_saturated),
        rig_test(test_a_slave_at_its_limit_holds_back_only_its_master),
        rig_test(test_a_shape_is_checked_against_every_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
