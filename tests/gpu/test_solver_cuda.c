/* The GPU's solver agrees with LAPACK, and gets its turn while the persistent kernel waits for a
 * frame. The libraries choose their kernels by size, so the sizes vary. */
#include "ao/linalg/matrix.h"
#include "base/os/clock.h"
#include "tests/support/rig.h"
#include "tests/support/solver_agreement.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <unistd.h>

#define TOLERANCE 1e-9
#define FLOAT_TOLERANCE 1e-5

static const int sizes[] = {467, 733, 1025, 1377};
static const struct solver *gpu;

static struct matrix random_matrix(struct random *random, int rows, int columns)
{
    struct matrix matrix;
    struct error error;
    assert_succeeds(matrix_zeros(&matrix, rows, columns, &error), error);
    for (size_t i = 0; i < matrix_count(&matrix); i++)
        matrix.values[i] = random_uniform(random, -1, 1);
    return matrix;
}

static struct matrix copy_of(const struct matrix *matrix)
{
    struct matrix copy = {0};
    struct error error;
    assert_succeeds(matrix_append(&copy, matrix, &error), error);
    return copy;
}

/* Frees them. */
static void assert_alike(struct matrix pair[2], double tolerance)
{
    double difference = 0, power = 0;
    for (size_t i = 0; i < matrix_count(pair); i++) {
        difference += pow(pair[0].values[i] - pair[1].values[i], 2);
        power += pow(pair[0].values[i], 2);
    }
    assert_near(sqrt(difference / power), 0, tolerance);
    matrix_free(&pair[0]);
    matrix_free(&pair[1]);
}

static void take_solver(int turn)
{
    solver_in_use = turn ? gpu : &solver_lapack;
}

static struct matrix random_factor(struct random *random, int rows, int columns,
                                   enum matrix_view view)
{
    return random_matrix(random, view == AS_IS ? rows : columns, view == AS_IS ? columns : rows);
}

/* Of all but the last row and column of each, so that the strides count. */
static struct matrix float_product(const struct matrix *a, enum matrix_view a_view,
                                   const struct matrix *b, enum matrix_view b_view,
                                   struct matrix shape, int inner)
{
    struct array left, right, product;
    struct matrix result;
    struct error error;
    shape.rows--, shape.columns--;
    assert_succeeds(matrix_to_array(&left, a, AS_IS, &error) &&
                        matrix_to_array(&right, b, AS_IS, &error) &&
                        matrix_to_array(&product, &shape, AS_IS, &error),
                    error);
    matrix_float_product(product.values, (struct float_factor){left.values, a->columns, a_view},
                         (struct float_factor){right.values, b->columns, b_view}, shape.rows,
                         inner - 1, shape.columns);
    assert_succeeds(matrix_from_array(&result, &product, AS_IS, &error), error);
    array_free(&left);
    array_free(&right);
    array_free(&product);
    return result;
}

static void compare_products(struct random *random, int size, enum matrix_view a_view,
                             enum matrix_view b_view)
{
    int inner = size + 70, columns = size + 31;
    struct matrix a = random_factor(random, size, inner, a_view);
    struct matrix b = random_factor(random, inner, columns, b_view), sums[2], grams[2], floats[2];
    struct error error;
    for (int turn = 0; turn < 2; turn++) {
        take_solver(turn);
        assert_succeeds(matrix_product(&sums[turn], &a, a_view, &b, b_view, &error) &&
                            matrix_gram(&grams[turn], &a, a_view, &error),
                        error);
        matrix_add_product(&sums[turn], -0.25, &a, a_view, &b, b_view);
        floats[turn] = float_product(&a, a_view, &b, b_view, sums[turn], inner);
    }
    assert_alike(sums, TOLERANCE);
    assert_alike(grams, TOLERANCE);
    assert_alike(floats, FLOAT_TOLERANCE);
    matrix_free(&a);
    matrix_free(&b);
}

static void compare_decompositions(struct random *random, int size)
{
    struct matrix a = random_matrix(random, size, 2 * size + 1), gram;
    struct matrix solutions[2], vectors[2], values[2];
    struct error error;
    assert_succeeds(matrix_gram(&gram, &a, AS_IS, &error), error);
    for (int turn = 0; turn < 2; turn++) {
        take_solver(turn);
        struct matrix factor = copy_of(&gram), spoilt = copy_of(&gram);
        solutions[turn] = copy_of(&a);
        assert_true(matrix_solve(&factor, &solutions[turn]));
        matrix_row(&spoilt, 300)[300] = -1;
        assert_int_equal(solver_in_use->cholesky(&spoilt), 300);
        vectors[turn] = copy_of(&gram);
        assert_succeeds(matrix_eigen(&vectors[turn], &values[turn], &error), error);
        for (int i = 0; i < size; i++)
            matrix_scale_row(&vectors[turn], i, copysign(1, *matrix_row(&vectors[turn], i)));
        matrix_free(&factor);
        matrix_free(&spoilt);
    }
    assert_alike(solutions, TOLERANCE);
    assert_alike(values, TOLERANCE);
    assert_alike(vectors, TOLERANCE);
    matrix_free(&a);
    matrix_free(&gram);
}

/* Work that the GPU refuses goes to LAPACK, and would agree. But the log tells of it. */
static void both_solvers_agree_beside_a_waiting_kernel(void **state)
{
    struct rig *rig = *state;
    rig_open(rig, layout_named("elt"));
    gpu = solver_in_use;
    assert_string_equal(gpu->name, "cuda");
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    FILE *log = tmpfile();
    int terminal = dup(STDERR_FILENO);
    assert_true(log && dup2(fileno(log), STDERR_FILENO) >= 0);
    cmocka_set_message_output(CM_OUTPUT_TAP); /* which goes to the standard output */
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        rig_start_partly(rig, frame, 100);
        for (int views = 0; views < 4; views++)
            compare_products(&rig->scene->random, sizes[i], views & 1, views >> 1);
        compare_decompositions(&rig->scene->random, sizes[i]);
        rig_assert_completes(rig);
    }
    rig_start_partly(rig, frame, 100);
    assert_least_squares_agree(gpu, 600);
    assert_minimum_variances_agree(gpu, 300);
    rig_assert_completes(rig);
    for (int precision = ENGINE_FP32; precision <= ENGINE_FP16; precision++) {
        rig->spec.precision = precision;
        rig_open(rig, layout_grid(200, 184, 8, 733));
        assert_laws_agree(gpu, rig);
    }
    dup2(terminal, STDERR_FILENO);
    assert_int_equal(lseek(fileno(log), 0, SEEK_END), 0);
    fclose(log);
    scene_frame_destroy(frame);
}

int main(void)
{
    struct engine_spec spec = {.name = "cuda",
                               .device = ENGINE_ANY_DEVICE,
                               .solver = ENGINE_SOLVER_CUDA,
                               .timeout_ns = 2 * NS_PER_S};
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate_setup_teardown(
        both_solvers_agree_beside_a_waiting_kernel, rig_set_up, rig_tear_down, &spec)};
    return cmocka_run_group_tests_name("solver", tests, NULL, NULL);
}
