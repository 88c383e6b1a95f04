#include "ao/model/model.h"
#include "base/core/random.h"
#include "base/layout/grid.h"
#include "tests/support/test.h"

#define ACTUATORS 37
#define BOXES 28
#define PITCH 8 /* px, of both */
#define MIDDLE 24
#define NOISE 0.4 /* px, at most */

static struct box boxes[BOXES];
static struct place sites[ACTUATORS];
static float values[2 * BOXES][ACTUATORS];

static void lay_out(void)
{
    const struct grid grid = {6, PITCH, MIDDLE - 0.5, MIDDLE - 0.5, true, 0.25};
    assert_int_equal(grid_boxes(&grid, boxes, BOXES), BOXES);
    for (int y = -3, count = 0; y <= 3; y++)
        for (int x = -3; x <= 3; x++)
            if (x * x + y * y <= 10)
                sites[count++] = (struct place){x, y};
}

/* Of a mirror that is turned, magnified and shifted, so that some of its rim is all but unseen. */
static void measure(struct random *random)
{
    struct affine to_pixels =
        affine_similar(-0.12, 1.03 * PITCH, ORIGIN, (struct place){MIDDLE + 0.25 * PITCH, MIDDLE});
    for (int box = 0; box < BOXES; box++)
        for (int i = 0; i < ACTUATORS; i++) {
            struct place top = affine_apply(to_pixels, sites[i]);
            struct place away = place_step(place_of_box(boxes[box]), -1, top);
            double steepness = -pow(0.27, place_dot(away, away) / (PITCH * PITCH));
            values[box][i] = steepness * away.x + random_uniform(random, -NOISE, NOISE);
            values[BOXES + box][i] = steepness * away.y + random_uniform(random, -NOISE, NOISE);
        }
}

/* With these draws its neighbours are in doubt too, so an empty site beside its own is tried first.
 */
static void a_rim_actuator_gets_its_own_site_through_noise(void **state)
{
    (void)state;
    const struct system_layout layout = {
        {{.boxes = boxes, .box_count = BOXES, .slopes = 2 * BOXES}},
        {{.actuators = ACTUATORS}},
        1,
        1,
        2 * BOXES,
        ACTUATORS};
    const struct array interaction = {2, {2L * BOXES, ACTUATORS}, *values, PIXEL_F32};
    const uint64_t seeds[] = {459, 1442};
    lay_out();
    for (size_t draw = 0; draw < COUNT_OF(seeds); draw++) {
        struct system_model model;
        struct error error;
        measure(&(struct random){seeds[draw]});
        assert_succeeds(model_fit(&model, &layout, &interaction,
                                  &(struct model_facts){.obscuration = NAN}, &error),
                        error);
        for (int i = 0; i < ACTUATORS; i++)
            assert_near(place_distance(model.mirrors[0].grid[i], sites[i]), 0, 1e-9);
        model_free(&model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rim_actuator_gets_its_own_site_through_noise)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
