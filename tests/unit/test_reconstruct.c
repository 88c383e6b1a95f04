#include "ao/reconstruct/reconstructor.h"
#include "tests/support/test.h"

static bool go_on(void *context, double fraction, struct error *error)
{
    (void)context, (void)fraction, (void)error;
    return true;
}

/* `values` is (4, 3). The actuators are one mirror's, or else the last is a mirror of its own. */
static void assert_control(struct reconstructor_request request, const float *values, int mirrors,
                           const double *expected)
{
    const struct system_layout layout = {
        {{.slopes = 4}},
        {{"a", 0, .actuators = 4 - mirrors}, {"b", 2, .actuators = 1}},
        1,
        mirrors,
        4,
        3};
    const struct array interaction = {2, {4, 3}, (float *)values, PIXEL_F32};
    struct optics optics;
    struct reconstructor result;
    struct error error;
    request.interaction = &interaction;
    request.optics = &optics;
    request.progress = go_on;
    request.removal[UNSEEN_PISTON] = request.removal[UNSEEN_WAFFLE] = REMOVE_NEVER;
    assert_succeeds(optics_begin(&optics, &layout, &error) &&
                        reconstructor_make(&result, &request, &error),
                    error);
    for (int i = 0; i < 12; i++)
        assert_near(result.control.values[i], expected[i], 1e-5);
    reconstructor_free(&result);
    optics_free(&optics);
}

static const float diagonal[] = {8, 0, 0, 0, 2, 0, 0, 0, 0.1F, 0, 0, 0};

static void weak_singular_values_are_cut_off_or_damped(void **state)
{
    (void)state;
    assert_control((struct reconstructor_request){0}, diagonal, 1, (double[12]){0.125, [5] = 0.5});
    assert_control((struct reconstructor_request){.cutoff = 0.5}, diagonal, 1, (double[12]){0.125});
    assert_control((struct reconstructor_request){.modes = 3}, diagonal, 1,
                   (double[12]){0.125, [5] = 0.5, [10] = 10});
    assert_control((struct reconstructor_request){.tikhonov = 0.25}, diagonal, 1,
                   (double[12]){8.0 / 68, [5] = 2.0 / 8, [10] = 0.1 / 4.01});
}

static void a_slave_follows_its_master_and_a_masked_actuator_stays(void **state)
{
    (void)state;
    const struct array slaves = {1, {3}, (float[]){1, 0, 0.5F}, PIXEL_F32};
    assert_control(
        (struct reconstructor_request){.slaves = &slaves, .masked = (bool[3]){[2] = true}},
        diagonal, 1, (double[12]){8.0 / 65, 1.0 / 65, [4] = 4.0 / 65, 0.5 / 65});
}

static void the_smaller_mirror_takes_what_both_can_make(void **state)
{
    (void)state;
    const float shared[] = {1, 0, 100, 0, 1, 100, 0, 0, 0, 0, 0, 0};
    assert_control((struct reconstructor_request){0}, shared, 2,
                   (double[12]){0.5, -0.5, [4] = -0.5, 0.5, [8] = 0.005, 0.005});
}

static void a_system_too_large_for_the_memory_is_refused(void **state)
{
    (void)state;
    const struct system_layout layout = {.slopes = 10048, .actuators = 5309};
    struct error error;
    assert_succeeds(reconstructor_check_memory(&layout, 2e9, &error), error);
    assert_false(reconstructor_check_memory(&layout, 1e9, &error));
    assert_contains(error.text, "1 GB are free");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_system_too_large_for_the_memory_is_refused),
        cmocka_unit_test(weak_singular_values_are_cut_off_or_damped),
        cmocka_unit_test(a_slave_follows_its_master_and_a_masked_actuator_stays),
        cmocka_unit_test(the_smaller_mirror_takes_what_both_can_make),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
