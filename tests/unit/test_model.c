#include "ao/control/modal_model.h"
#include "ao/linalg/floats.h"
#include "ao/registration/moved_control.h"
#include "base/core/random.h"
#include "base/layout/grid.h"
#include "bench/problems.h"
#include "tests/support/solver_agreement.h"
#include "tests/support/solver_apart.h"
#include "tests/support/test.h"

#define ACTUATORS 37
#define BOXES 28
#define PITCH 8 /* px, of both */
#define MIDDLE 24
#define NOISE 0.4 /* px, at most */

static struct box boxes[BOXES];
static struct place sites[ACTUATORS];
static float values[2 * BOXES][ACTUATORS];

static const struct system_layout layout = {
    {{.boxes = boxes, .box_count = BOXES, .slopes = 2 * BOXES}},
    {{.actuators = ACTUATORS}},
    1,
    1,
    2 * BOXES,
    ACTUATORS};
static const struct array interaction = {2, {2L * BOXES, ACTUATORS}, *values, PIXEL_F32};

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

/* As the task `registration` does, and then the tasks that look at the modes. */
static void carry_over(struct array results[3], const struct system_model *from,
                       const struct reconstructor *old)
{
    struct system_model to = *from;
    to.mirrors[0].registration.shift = (struct place){0.6, -0.2};
    struct recipe recipe;
    struct moved_control moved;
    struct modal_model modal;
    struct array seen = {0};
    struct error error;
    assert_succeeds(recipe_find(&recipe, from, &old->control, &interaction, &old->modes, &error),
                    error);
    assert_true(recipe.least_squares);
    recipe.may_add_piston = true;
    assert_succeeds(model_interaction(&seen, &to, &error) &&
                        moved_control_begin(&moved, &recipe, from, &to, &seen, &error) &&
                        moved_control_matrix(&results[0], &moved, &old->control, &error) &&
                        modal_model_make(&modal, &old->modes, &results[0], &seen, &error) &&
                        matrix_to_array(&results[1], &modal.reaches, AS_IS, &error) &&
                        matrix_to_array(&results[2], &modal.noises, AS_IS, &error),
                    error);
    assert_non_null(moved.piston.values);
    modal_model_free(&modal);
    moved_control_free(&moved);
    recipe_free(&recipe);
    array_free(&seen);
}

static void a_moved_matrix_is_the_same_on_a_solver_with_memory_of_its_own(void **state)
{
    (void)state;
    struct system_model model;
    struct reconstructor old;
    struct array results[2][3];
    struct error error;
    lay_out();
    measure(&(struct random){459});
    assert_succeeds(
        model_fit(&model, &layout, &interaction, &(struct model_facts){.obscuration = NAN},
                  &error) &&
            problem_least_squares(&old,
                                  (struct reconstructor_request){
                                      &interaction, .removal[UNSEEN_PISTON] = REMOVE_ALWAYS},
                                  0, &error),
        error);
    for (int i = 0; i < 2; i++) {
        solver_in_use = i ? &solver_apart : &solver_lapack;
        carry_over(results[i], &model, &old);
    }
    assert_true(apart_state.made > 0 && apart_state.alive == 0);
    for (int i = 0; i < 3; i++) {
        assert_arrays_alike(&results[1][i], &results[0][i]);
        array_free(&results[0][i]);
        array_free(&results[1][i]);
    }
    reconstructor_free(&old);
    model_free(&model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rim_actuator_gets_its_own_site_through_noise),
        cmocka_unit_test(a_moved_matrix_is_the_same_on_a_solver_with_memory_of_its_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
