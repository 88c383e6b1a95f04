#include "tests/support/solver_agreement.h"

#include "ao/linalg/resident.h"
#include "bench/problems.h"
#include "rtc/laws/matrices.h"
#include "tests/support/layout.h"
#include "tests/support/test.h"

#define TOLERANCE 1e-4

static void assert_alike(const struct array *array, const struct array *expected)
{
    double difference = 0, power = 0;
    assert_int_equal(array_count(array), array_count(expected));
    for (size_t i = 0; i < array_count(array); i++) {
        difference += pow(array->values[i] - expected->values[i], 2);
        power += pow(expected->values[i], 2);
    }
    assert_near(sqrt(difference / power), 0, TOLERANCE);
}

/* Every seventh actuator is weak, and so becomes a slave. */
static struct array make_interaction(size_t actuators)
{
    struct random random = {actuators};
    struct array array = {2, {2 * actuators + 5, actuators}, NULL, PIXEL_F32};
    array.values = must_allocate(array_count(&array), sizeof(float));
    for (size_t i = 0; i < array_count(&array); i++)
        array.values[i] = random_uniform(&random, -1, 1) * (i % actuators % 7 ? 1 : 0.1);
    return array;
}

static void compare(const struct solver *solver, struct reconstructor_request request, int small)
{
    struct reconstructor results[2];
    struct error error;
    for (int i = 0; i < 2; i++) {
        solver_in_use = i ? solver : &solver_lapack;
        assert_succeeds(problem_least_squares(&results[i], request, small, &error), error);
    }
    assert_int_equal(results[1].roles[7], ROLE_SLAVED);
    assert_alike(&results[1].control, &results[0].control);
    assert_alike(&results[1].modes, &results[0].modes);
    reconstructor_free(&results[0]);
    reconstructor_free(&results[1]);
}

void assert_least_squares_agree(const struct solver *solver, int actuators)
{
    struct array interaction = make_interaction(actuators);
    struct reconstructor_request request = {&interaction, .slaving = RECONSTRUCTOR_DEFAULT_SLAVING,
                                            .cutoff = 0.3};
    compare(solver, request, 0);
    request.removal[UNSEEN_WAFFLE] = REMOVE_ALWAYS;
    compare(solver, request, actuators / 5);
    request.basis = BASIS_ZERNIKE;
    request.modes = actuators / 4;
    compare(solver, request, 0);
    array_free(&interaction);
}

void assert_minimum_variances_agree(const struct solver *solver, int actuators)
{
    struct minimum_variance results[2];
    struct error error;
    for (int i = 0; i < 2; i++) {
        solver_in_use = i ? solver : &solver_lapack;
        assert_succeeds(problem_minimum_variance(&results[i], 4 * actuators, actuators, 2, &error),
                        error);
    }
    assert_alike(&results[1].control, &results[0].control);
    assert_alike(&results[1].prediction, &results[0].prediction);
    assert_near(error_budget_total(&results[1].budget) / error_budget_total(&results[0].budget), 1,
                TOLERANCE);
    minimum_variance_free(&results[0]);
    minimum_variance_free(&results[1]);
}

/* As a law folds its gains in: the first product is scaled where it lies. */
static struct array fold(const struct array *factor, int size)
{
    struct matrix rooms[2] = {0};
    struct error error;
    const float *kept = resident_floats(&rooms[0], factor);
    float *square =
        matrices_multiply_resident(&rooms[1], kept, factor->values, size, size, size, &error);
    assert_succeeds(square && matrices_scale_rows(square, size, size, factor->values, &error),
                    error);
    assert_int_equal(solver_in_use->holds(kept) && solver_in_use->holds(square),
                     solver_in_use != &solver_lapack);
    struct array product = {
        2, {size, size}, matrices_multiply(square, kept, size, size, size, &error), PIXEL_F32};
    assert_succeeds(product.values, error);
    matrix_free(&rooms[0]);
    matrix_free(&rooms[1]);
    return product;
}

void assert_float_products_agree(const struct solver *solver, int actuators)
{
    struct array factor = make_interaction(actuators);
    solver_in_use = &solver_lapack;
    struct array expected = fold(&factor, actuators);
    solver_in_use = solver;
    struct array product = fold(&factor, actuators);
    assert_alike(&product, &expected);
    array_free(&factor);
    array_free(&product);
    array_free(&expected);
}
