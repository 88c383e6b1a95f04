#include "ao/linalg/nonnegative.h"
#include "ao/tomography/minimum_variance.h"
#include "rtc/laws/past.h"
#include "tests/support/test.h"

#include <string.h>

static void a_weight_that_would_be_negative_is_0_and_the_others_make_up(void **state)
{
    (void)state;
    const struct matrix shapes = {2, 3, (double[]){1, 1, 0, 0, 1, 1}};
    double weights[2], left;
    assert_true(nonnegative_fit(weights, &left, &shapes, (double[]){3, 1, -2}, &(struct error){0}));
    assert_float_equal(weights[0], 2, 1e-6);
    assert_float_equal(weights[1], 0, 0);
    assert_float_equal(left, 6, 1e-6);
}

/* Three shapes of one value each; the other 97 values are noise of 1. */
static void a_small_weight_must_stand_out_of_the_noise(void **state)
{
    (void)state;
    double values[3][100] = {{[0] = 1}, {[1] = 1}, {[2] = 1}}, data[100] = {50, 2, 4};
    double weights[3], left;
    for (int i = 3; i < 100; i++)
        data[i] = 1;
    for (int doubtful = 1; doubtful < 10; doubtful += 8) {
        assert_true(nonnegative_fit_sparingly(weights, &left, &(struct matrix){3, 100, *values},
                                              data, doubtful, &(struct error){0}));
        assert_float_equal(weights[0], 50, 1e-6);
        assert_float_equal(weights[1], doubtful < 2 ? 2 : 0, 1e-6);
        assert_float_equal(weights[2], 4, 1e-6);
    }
}

static void a_system_too_large_is_refused_before_any_work(void **state)
{
    (void)state;
    const struct system_model model = {.slopes = 19080, .actuators = 4092};
    struct minimum_variance_request request = {&model, .memory_bytes = 16e9};
    struct error error = {0};
    assert_true(minimum_variance_check(&request, &error));
    request.past_frames = PREDICTION_USUAL_FRAMES;
    assert_false(minimum_variance_check(&request, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_non_null(strstr(error.text, "16 GB"));
}

static void missed_frames_keep_their_places_in_the_past(void **state)
{
    (void)state;
    struct past past = {5, .inputs = (float[5]){0}, .sum = &(float){100}};
    double input = 1;
    past_advance(&past, &input, 0, 1);
    assert_float_equal(input, 101, 0);
    past_advance(&past, &(double){7}, 2, 1);
    const float by_age[] = {7, 5, 3, 1, 1};
    for (int age = 0; age < past.depth; age++)
        assert_float_equal(past.inputs[(past.newest + age) % past.depth], by_age[age], 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_weight_that_would_be_negative_is_0_and_the_others_make_up),
        cmocka_unit_test(a_small_weight_must_stand_out_of_the_noise),
        cmocka_unit_test(a_system_too_large_is_refused_before_any_work),
        cmocka_unit_test(missed_frames_keep_their_places_in_the_past),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
