#include "ao/modes/basis.h"
#include "base/core/common.h"
#include "base/core/quantile.h"
#include "base/core/random.h"
#include "tests/support/test.h"

#define SIDE 9
#define ACTUATORS (SIDE * SIDE)
#define RINGS 400
#define SPOKES 128

static double overlap(int first, int second)
{
    double sum = 0;
    for (int ring = 0; ring < RINGS; ring++)
        for (int spoke = 0; spoke < SPOKES; spoke++) {
            double r = (ring + 0.5) / RINGS, angle = 2 * M_PI * spoke / SPOKES;
            struct place place = {r * cos(angle), r * sin(angle)};
            sum += 2 * r * basis_zernike_at(first, place) * basis_zernike_at(second, place);
        }
    return sum / (RINGS * SPOKES);
}

static void zernikes_are_orthonormal_on_the_disc(void **state)
{
    (void)state;
    const int indices[] = {1, 2, 4, 7, 8, 11, 12, 13, 22, 37, 55};
    for (size_t i = 0; i < COUNT_OF(indices); i++)
        for (size_t j = 0; j <= i; j++)
            assert_near(overlap(indices[i], indices[j]), i == j, 2e-3);
}

/* Noll's 3241 is the round one of order 80, whose usual sum has terms of 1e28. */
static void high_zernikes_stay_exact(void **state)
{
    (void)state;
    assert_near(basis_zernike_at(3241, (struct place){0.6, 0.8}), 9, 1e-9);
    assert_near(basis_zernike_at(3241, (struct place){0, 0}), 9, 1e-9);
}

static void make_waffle(double *shape, double shear, double height, double jitter)
{
    struct place places[ACTUATORS];
    struct random random = {1};
    struct error error;
    for (int i = 0; i < ACTUATORS; i++) {
        int row = i / SIDE - SIDE / 2, column = i % SIDE - SIDE / 2;
        double x = column + shear * row + random_uniform(&random, -jitter, jitter);
        double y = height * row + random_uniform(&random, -jitter, jitter);
        places[i] = (struct place){0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x};
    }
    places[11] = (struct place){NAN, NAN};
    assert_succeeds(basis_waffle(shape, places, ACTUATORS, &error), error);
}

static void waffle_follows_a_turned_and_uneven_grid(void **state)
{
    (void)state;
    double shape[ACTUATORS];
    make_waffle(shape, 0, 1, 0.08);
    for (int i = 0; i < ACTUATORS; i++)
        assert_near(shape[i], i == 11 ? 0 : i % 2 ? -1 : 1, 0);
}

static void a_hexagonal_grid_has_no_waffle(void **state)
{
    (void)state;
    double shape[ACTUATORS];
    make_waffle(shape, 0.5, sqrt(0.75), 0.02);
    for (int i = 0; i < ACTUATORS; i++)
        assert_near(shape[i], 0, 0);
}

static void quantiles_are_found_among_ties(void **state)
{
    (void)state;
    for (int rank = 0; rank <= 100; rank++) {
        double values[101];
        for (int i = 0; i <= 100; i++)
            values[i] = floor(i * 37 % 101 / 3.0);
        assert_near(quantile(values, 101, rank / 100.0), floor(rank / 3.0), 0);
    }
    assert_true(isnan(quantile(NULL, 0, 0.5)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zernikes_are_orthonormal_on_the_disc),
        cmocka_unit_test(high_zernikes_stay_exact),
        cmocka_unit_test(waffle_follows_a_turned_and_uneven_grid),
        cmocka_unit_test(a_hexagonal_grid_has_no_waffle),
        cmocka_unit_test(quantiles_are_found_among_ties),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
