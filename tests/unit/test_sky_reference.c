#include "ao/estimate/sky_reference.h"
#include "tests/support/normal.h"
#include "tests/support/test.h"

/* A mode is a column's x slopes, or a row's y slopes. */
enum { SIDE = 8, BOXES = SIDE * SIDE, SLOPES = 2 * BOXES, MODES = 2 * SIDE, BLOCKS = 48 };

#define AIR 0.5 /* px rms in a block, which leaves 0.07 in the mean */

static int mode_of(int slope)
{
    return slope < BOXES ? slope % SIDE : SIDE + (slope - BOXES) / SIDE;
}

/* Returns the rms error of the reference, for spots and boxes of these pitches. */
static double reference_error(double spot_pitch, double box_pitch, double shift)
{
    static float interaction[SLOPES][MODES], control[MODES][SLOPES], modes[MODES][MODES];
    static double means[BLOCKS][SLOPES];
    struct box boxes[BOXES];
    double truth[SLOPES];
    for (int i = 0; i < BOXES; i++) {
        int column = i % SIDE, row = i / SIDE;
        boxes[i] =
            (struct box){(int)lround(box_pitch * column), (int)lround(box_pitch * row), 7, 7};
        truth[i] = spot_pitch * column - boxes[i].x + shift;
        truth[BOXES + i] = spot_pitch * row - boxes[i].y;
    }
    for (int i = 0; i < SLOPES; i++) {
        interaction[i][mode_of(i)] = modes[mode_of(i)][mode_of(i)] = 1;
        control[mode_of(i)][i] = 1.0F / SIDE;
    }
    struct random random = {3};
    for (int block = 0; block < BLOCKS; block++) {
        double air[MODES];
        for (int mode = 0; mode < MODES; mode++)
            air[mode] = AIR * random_normal(&random);
        for (int i = 0; i < SLOPES; i++)
            means[block][i] = truth[i] + air[mode_of(i)];
    }
    const struct system_layout layout = {
        {{.method = SENSOR_CENTROID, .boxes = boxes, .box_count = BOXES, .slopes = SLOPES}},
        .sensor_count = 1};
    const struct sky_reference from = {&layout,
                                       &(struct array){2, {SLOPES, MODES}, *interaction, PIXEL_F32},
                                       &(struct array){2, {MODES, SLOPES}, *control, PIXEL_F32},
                                       &(struct array){2, {MODES, MODES}, *modes, PIXEL_F32},
                                       &(struct matrix){BLOCKS, SLOPES, *means}};
    struct error error;
    float reference[SLOPES];
    assert_succeeds(sky_reference_make(reference, &from, &error), error);
    double squares = 0;
    for (int i = 0; i < SLOPES; i++)
        squares += pow(reference[i] - truth[i], 2);
    return sqrt(squares / SLOPES);
}

static void test_the_air_that_has_not_averaged_out_is_left_out(void **state)
{
    (void)state;
    assert_true(reference_error(8, 8, 0) < 0.005);
    assert_true(reference_error(8, 8, -1) < 0.005);
}

/* Taken for air, each of these would leave 0.2 px or more. */
static void test_what_the_lenslets_do_is_kept(void **state)
{
    (void)state;
    assert_true(reference_error(7.63, 7.63, 0) < 0.06);
    assert_true(reference_error(7.88, 8, 0.3) < 0.06);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_air_that_has_not_averaged_out_is_left_out),
        cmocka_unit_test(test_what_the_lenslets_do_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
