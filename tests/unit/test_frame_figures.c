/* What a viewer works out from one frame: the clipped actuators, and the light in each box. */
#include "ao/estimate/box_light.h"
#include "ao/estimate/clipping.h"
#include "tests/support/test.h"

/* Of a mirror of 2 x 2 actuators, from -1 to 1. */
static void assert_marks(struct clipping_limits limits, const float *command, const float *before,
                         const char *expected)
{
    int places[] = {0, 1, 2, 3};
    const struct layout_mirror mirror = {.actuators = 4,
                                         .min = -1,
                                         .max = 1,
                                         .rows = 2,
                                         .columns = 2,
                                         .cells = places,
                                         .occupants = places};
    unsigned char marks[4] = {0};
    clipping_mark(marks, &mirror, &limits, command, before);
    for (int i = 0; i < 4; i++)
        assert_int_equal(marks[i], expected[i] == 'x');
}

static void each_limit_marks_the_actuators_that_it_holds(void **state)
{
    (void)state;
    const float command[] = {0.5F, 0.25F, 0, 0.25F}, before[] = {0.5F, 0.25F, 0.1F, 0};
    assert_marks((struct clipping_limits){0}, command, before, "....");
    assert_marks((struct clipping_limits){0}, (float[]){-1, 0.99F, 1, 0}, NULL, "x.x.");
    assert_marks((struct clipping_limits){.actuator_min = (float[]){-1, -1, 0, -1},
                                          .actuator_max = (float[]){1, 0.25F, 1, 1}},
                 command, NULL, ".xx.");
    assert_marks((struct clipping_limits){.max_step = 0.25}, command, before, "...x");
    assert_marks((struct clipping_limits){.max_step = 0.25}, command, NULL, "....");
    assert_marks((struct clipping_limits){.max_difference = 0.5}, command, NULL, "x.x.");
    assert_marks((struct clipping_limits){.max_sum = 1}, command, NULL, "xxxx");
    assert_marks((struct clipping_limits){.max_sum = 1.1}, command, NULL, "....");
}

static void a_second_cameras_boxes_have_its_own_calibration(void **state)
{
    (void)state;
    const uint16_t joined[] = {900, 900, 900, 20, 30, 900, 40, 5, 900};
    struct box boxes[] = {{0, 0, 2, 1}, {0, 1, 2, 1}};
    const struct layout_sensor sensor = {.area = {0, 1, 2, 2}, .boxes = boxes, .box_count = 2};
    const struct pixel_calibration calibration = {(float[]){10, 10, 4, 4}, (float[]){2, 1, 1, 1},
                                                  (float[]){0, 1, 0, 0}, 3};
    float light[2];
    box_light_measure(light, &sensor, &calibration, joined, PIXEL_U16, 3);
    assert_true(light[0] == 17 && light[1] == 33);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_marks_the_actuators_that_it_holds),
        cmocka_unit_test(a_second_cameras_boxes_have_its_own_calibration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
