/* Work on resident matrices goes through the solver alone, and leaves none behind. */
#include "ao/linalg/floats.h"
#include "ao/linalg/resident.h"
#include "tests/support/solver_agreement.h"
#include "tests/support/solver_apart.h"
#include "tests/support/test.h"

static void least_squares_never_touches_a_resident_matrix(void **state)
{
    (void)state;
    assert_least_squares_agree(&solver_apart, 90);
    assert_true(apart_state.made > 0 && apart_state.alive == 0);
}

static void nor_does_minimum_variance(void **state)
{
    (void)state;
    int before = apart_state.made;
    assert_minimum_variances_agree(&solver_apart, 63);
    assert_true(apart_state.made > before && apart_state.alive == 0);
}

static void nor_do_a_laws_products(void **state)
{
    (void)state;
    int before = apart_state.made;
    struct rig rig = {.spec = {"cpu"}};
    rig_open(&rig, layout_grid(48, 40, 8, 45));
    assert_laws_agree(&solver_apart, &rig);
    rig_close(&rig);
    assert_true(apart_state.made > before && apart_state.alive == 0);
}

static void no_result_leaves_a_solver_that_has_failed(void **state)
{
    (void)state;
    struct matrix matrix;
    struct array array;
    struct error error;
    solver_in_use = &solver_apart;
    assert_succeeds(resident_zeros(&matrix, 2, 2, &error), error);
    apart_state.fails = true;
    assert_false(matrix_to_array(&array, &matrix, AS_IS, &error));
    assert_contains(error.text, "device");
    array_free(&array);
    matrix_free(&matrix);
}

static void an_array_that_cannot_be_moved_stays_whole(void **state)
{
    (void)state;
    struct array array;
    struct error error;
    solver_in_use = &solver_apart;
    apart_state.fails = true;
    assert_succeeds(floats_zeros(&array, 2, 2, &error), error);
    array.values[3] = 7;
    assert_false(floats_make_resident(&array, &error));
    assert_contains(error.text, "device");
    assert_true(!solver_apart.holds(array.values) && array.values[3] == 7);
    assert_int_equal(apart_state.alive, 0);
    floats_free(&array);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(least_squares_never_touches_a_resident_matrix),
        cmocka_unit_test(nor_does_minimum_variance),
        cmocka_unit_test(nor_do_a_laws_products),
        cmocka_unit_test(no_result_leaves_a_solver_that_has_failed),
        cmocka_unit_test(an_array_that_cannot_be_moved_stays_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
