#include "ao/linalg/roots.h"
#include "ao/modes/projector.h"
#include "tests/support/test.h"

#include <stdlib.h>

static void assert_values(const double *values, const double *expected, int count, double tolerance)
{
    for (int i = 0; i < count; i++)
        assert_near(values[i], expected[i], tolerance);
}

static void a_float_product_reads_part_of_a_wider_matrix(void **state)
{
    (void)state;
    const float wide[] = {1, 2, 99, 3, 4, 99}, right[] = {5, 6};
    float product[2];
    matrix_float_product(product, (struct float_factor){wide, 3, TRANSPOSED},
                         (struct float_factor){right, 1, AS_IS}, 2, 2, 1);
    assert_near(product[0], 23, 0);
    assert_near(product[1], 34, 0);
}

static void only_a_positive_definite_system_is_solved(void **state)
{
    (void)state;
    struct matrix sides = {2, 2, (double[]){8, 2, 8, 3}};
    assert_true(matrix_solve(&(struct matrix){2, 2, (double[]){4, 2, 2, 3}}, &sides));
    assert_values(sides.values, (double[]){1, 0, 2, 1}, 4, 1e-14);
    assert_false(matrix_solve(&(struct matrix){2, 2, (double[]){1, 2, 2, 1}}, &sides));
    assert_false(matrix_solve(&(struct matrix){2, 2, (double[]){1, NAN, NAN, 1}}, &sides));
}

/* Small ones are solved without LAPACK. */
static void systems_of_every_small_size_are_solved(void **state)
{
    (void)state;
    enum { MOST = 20 };
    for (int size = 1; size <= MOST; size++) {
        double square[MOST * MOST], side[MOST] = {0}, solution[MOST];
        for (int i = 0; i < size; i++) {
            solution[i] = i - 2.5;
            for (int j = 0; j < size; j++) {
                square[i * size + j] = 1.0 / (1 + abs(i - j));
                side[i] += square[i * size + j] * (j - 2.5);
            }
        }
        assert_true(
            matrix_solve(&(struct matrix){size, size, square}, &(struct matrix){size, 1, side}));
        assert_values(side, solution, size, 1e-12);
    }
}

static void eigenvectors_are_rows_and_the_largest_comes_first(void **state)
{
    (void)state;
    struct matrix vectors = {2, 2, (double[]){5, 2, 2, 2}}, values;
    struct error error;
    assert_succeeds(matrix_eigen(&vectors, &values, &error), error);
    assert_values(values.values, (double[]){6, 1}, 2, 1e-14);
    assert_near(vectors.values[0] / vectors.values[1], 2, 1e-14);
    assert_near(vectors.values[2] / vectors.values[3], -0.5, 1e-14);
    matrix_free(&values);
}

static void roots_are_found(void **state)
{
    (void)state;
    double real[2], imaginary[2];
    assert_true(roots_find((double[]){1, -2, 5}, 2, real, imaginary));
    assert_values(real, (double[]){1, 1}, 2, 1e-14);
    assert_values(imaginary, (double[]){2, -2}, 2, 1e-14);
}

static void a_projector_undoes_modes_that_overlap(void **state)
{
    (void)state;
    struct matrix modes = {2, 3, (double[]){1, 0, 0, 1, 2, 0}};
    struct error error;
    assert_succeeds(projector_make(&modes, 0, "shapes", &error), error);
    assert_values(modes.values, (double[]){1, -0.5, 0, 0, 0.5, 0}, 6, 1e-14);
}

static void a_repeated_mode_is_refused_or_shared_by_a_ridge(void **state)
{
    (void)state;
    struct error error;
    assert_false(
        projector_make(&(struct matrix){2, 2, (double[]){1, 0, 1, 1e-5}}, 0, "shapes", &error));
    assert_contains(error.text, "mode 1");
    assert_contains(error.text, "shapes");
    struct matrix modes = {2, 2, (double[]){1, 0, 1, 0}};
    assert_succeeds(projector_make(&modes, 1e-9, "shapes", &error), error);
    assert_values(modes.values, (double[]){0.5, 0, 0.5, 0}, 4, 1e-6);
    assert_false(projector_make(&(struct matrix){1, 2, (double[]){0, 0}}, 1e-9, "shapes", &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_float_product_reads_part_of_a_wider_matrix),
        cmocka_unit_test(only_a_positive_definite_system_is_solved),
        cmocka_unit_test(systems_of_every_small_size_are_solved),
        cmocka_unit_test(eigenvectors_are_rows_and_the_largest_comes_first),
        cmocka_unit_test(roots_are_found),
        cmocka_unit_test(a_projector_undoes_modes_that_overlap),
        cmocka_unit_test(a_repeated_mode_is_refused_or_shared_by_a_ridge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
