#include "tests/support/solver_agreement.h"

#include "ao/linalg/floats.h"
#include "bench/problems.h"
#include "rtc/laws/upload.h"
#include "tests/support/test.h"

#define TOLERANCE 1e-4

void assert_arrays_alike(const struct array *array, const struct array *expected)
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
    assert_arrays_alike(&results[1].control, &results[0].control);
    assert_arrays_alike(&results[1].modes, &results[0].modes);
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
    assert_arrays_alike(&results[1].control, &results[0].control);
    assert_arrays_alike(&results[1].prediction, &results[0].prediction);
    assert_near(error_budget_total(&results[1].budget) / error_budget_total(&results[0].budget), 1,
                TOLERANCE);
    minimum_variance_free(&results[0]);
    minimum_variance_free(&results[1]);
}

static float *draw(struct random *random, size_t count, double least, double most)
{
    float *values = must_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = random_uniform(random, least, most);
    return values;
}

static void change_law(struct law_upload *law, struct rig *rig, const struct law_spec *spec,
                       const float *matrix, unsigned news)
{
    const struct law_target target = {rig->engine, rig->spec.actuators, rig->scene->slope_count,
                                      false};
    struct law_upload next;
    struct error error;
    assert_succeeds(upload_law(&next, law, &target, spec, matrix, news, &error), error);
    upload_retire(law, &next, rig->engine);
    *law = next;
}

/* A row for a frame's product, and one for each side matrix's. */
static struct array use_law(const struct law_upload *law, struct rig *rig,
                            const struct scene_frame *frame)
{
    struct array results;
    struct error error;
    assert_succeeds(floats_zeros(&results, 2 + SIDE_PAST, rig->spec.actuators, &error), error);
    rig->job.matrix_bank = law->matrix_bank;
    rig_run(rig, frame, 1, true);
    memcpy(results.values, rig->product, rig->spec.actuators * sizeof(float));
    for (int side = 0; side <= SIDE_PAST; side++)
        assert_true(engine_multiply_side(rig->engine, law->design->sides[side], rig->scene->matrix,
                                         floats_row(&results, 1 + side)));
    return results;
}

/* With other gains and another matrix first, if it is to `change`: nothing of them may stay. */
static struct array run_law(struct rig *rig, struct law_spec spec, const struct scene_frame *frame,
                            bool change)
{
    struct law_upload law = {0};
    struct law_spec other = spec;
    other.mode_gains = spec.mode_gains + 1;
    if (change)
        change_law(&law, rig, &other, spec.interaction, ALL_NEW);
    change_law(&law, rig, change ? &other : &spec, rig->scene->matrix,
               change ? NEW_MATRIX : ALL_NEW);
    change_law(&law, rig, &spec, rig->scene->matrix, 0);
    assert_int_equal(solver_in_use->holds(law.modal_matrix.values),
                     solver_in_use != &solver_lapack);
    struct array results = use_law(&law, rig, frame);
    upload_retire(&law, &(struct law_upload){0}, rig->engine);
    return results;
}

void assert_laws_agree(const struct solver *solver, struct rig *rig)
{
    struct random random = {1};
    int actuators = rig->spec.actuators, count = actuators / 2 + 1;
    size_t side = actuators;
    float *modes = draw(&random, side * count, -1, 1), *past = draw(&random, side * side, -1, 1);
    float *interaction = draw(&random, side * rig->scene->slope_count, -1, 1);
    float *gains = draw(&random, side, 0.5, 1);
    const struct law_spec spec = {LAW_POL,
                                  .mode_count = count,
                                  .modes = modes,
                                  .mode_gains = gains,
                                  .prediction = {past, 1, actuators},
                                  .has_delay = true,
                                  .delay = 2,
                                  .interaction = interaction};
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    struct array results[2];
    for (int i = 0; i < 2; i++) {
        solver_in_use = i ? solver : &solver_lapack;
        results[i] = run_law(rig, spec, frame, i);
    }
    for (size_t row = 0; row < results->shape[0]; row++) {
        const struct array made = floats_view(floats_row(&results[1], row), 1, side),
                           expected = floats_view(floats_row(&results[0], row), 1, side);
        assert_arrays_alike(&made, &expected);
    }
    void *all[] = {modes, past, interaction, gains, results[0].values, results[1].values};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
    scene_frame_destroy(frame);
}
