/* Side matrices, between frames. */
#include "tests/support/contract.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

static float *draw(struct random *random, size_t count)
{
    float *values = must_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)random_uniform(random, -1, 1);
    return values;
}

static void assert_product(const float *matrix, int rows, int columns, struct side_product product)
{
    for (int row = 0; row < rows; row++) {
        double sum = 0;
        for (int column = 0; column < columns; column++)
            sum += (double)matrix[(size_t)row * columns + column] * product.vector[column];
        assert_near(product.result[row], sum, 1e-6 * sqrt(columns));
    }
}

static void drop_a_frame(struct rig *rig, bool relaxed)
{
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    rig->job.relaxed = relaxed; /* then the kernel leaves the GPU */
    rig_start_partly(rig, frame, 0);
    assert_true(engine_finish(rig->engine));
    scene_frame_destroy(frame);
}

/* Alone, twice at once, and then before and after a smaller one. */
static void try_side(struct rig *rig, int side, int rows, int columns, bool in_new_launch)
{
    struct random *random = &rig->scene->random;
    int other = ENGINE_MAX_SIDES - 1,
        sizes[2][2] = {{rows, columns}, {DIVIDE_UP(rows, 3), DIVIDE_UP(columns, 2)}};
    float *matrix = draw(random, (size_t)rows * columns),
          *results = must_allocate(2UL * rows, sizeof(float));
    struct error error;
    assert_succeeds(engine_load_side(rig->engine, side, rows, columns, matrix, &error), error);
    assert_succeeds(engine_load_side(rig->engine, other, sizes[1][0], sizes[1][1], matrix, &error),
                    error);
    if (in_new_launch)
        drop_a_frame(rig, true);
    for (int turn = 0; turn < 4; turn++) {
        float *vectors = draw(random, 2UL * columns);
        const struct side_product products[] = {
            {turn == 2 ? other : side, vectors, results},
            {turn == 3 ? other : side, vectors + columns, results + rows}};
        assert_true(engine_multiply_sides(rig->engine, products, turn ? 2 : 1));
        for (int i = 0; i < (turn ? 2 : 1); i++) {
            const int *size = sizes[products[i].side == other];
            assert_product(matrix, size[0], size[1], products[i]);
        }
        free(vectors);
    }
    engine_unload_side(rig->engine, other);
    free(matrix);
    free(results);
}

static void assert_side(struct rig *rig, int side, int rows, int columns)
{
    try_side(rig, side, rows, columns, false);
}

static void assert_sides(struct rig *rig, int actuators)
{
    rig_open(rig, layout_grid(48, 48, 6, actuators));
    assert_side(rig, 1, actuators, actuators); /* before any frame */
    const int sizes[][2] = {{actuators, 1}, {1, actuators}, {actuators - 2, actuators / 2}};
    for (int side = 0; side < 3; side++) {
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
        rig->job.relaxed = side == 1;
        rig_run(rig, frame, 3, true);
        assert_side(rig, side, sizes[side][0], sizes[side][1]);
        rig_assert_answer(rig);
        drop_a_frame(rig, rig->job.relaxed);
        assert_side(rig, side, sizes[side][1], sizes[side][0]);
        scene_frame_destroy(frame);
    }
}

static void sides_leave_the_frame_alone(void **rig)
{
    assert_sides(*rig, 37);
    assert_sides(*rig, 301);
}

/* For compute-sanitizer, which calls a read out of bounds though it lies inside its allocation if
 * that was made after the kernel's launch. */
static void sides_loaded_before_a_launch(void **rig)
{
    const int sizes[][2] = {{301, 301}, {301, 1}, {1, 301}, {299, 150}, {37, 37}};
    rig_open(*rig, layout_grid(48, 48, 6, 301));
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        try_side(*rig, 0, sizes[i][0], sizes[i][1], true);
}

static void sides_of_elt_size(void **rig)
{
    assert_sides(*rig, 5316);
}

static void a_side_has_memory_only_while_it_is_loaded(void **state)
{
    struct rig *rig = *state;
    rig_open(rig, layout_grid(48, 48, 6, 2000));
    const size_t *bytes = &engine_info(rig->engine)->device_bytes, bare = *bytes;
    assert_side(rig, 0, 20, 2000);
    assert_side(rig, 0, 10, 2000);
    assert_side(rig, 5, 2000, 4);
    assert_int_equal(*bytes - bare, bare ? sizeof(float[14][2000]) : 0);
    engine_unload_side(rig->engine, 0);
    engine_unload_side(rig->engine, 1);
    engine_unload_side(rig->engine, 5);
    assert_int_equal(*bytes, bare);
}

static void a_side_without_room_is_refused(void **state)
{
    struct rig *rig = *state;
    rig_open(rig, layout_grid(12, 12, 6, 2));
    struct error error;
    const float matrix[6] = {0};
    assert_false(engine_load_side(rig->engine, 0, 3, 2, matrix, &error));
    assert_false(engine_load_side(rig->engine, ENGINE_MAX_SIDES, 2, 2, matrix, &error));
}

const struct contract_case contract_sides[] = {
    CONTRACT_CASE(sides_leave_the_frame_alone, USUAL),
    CONTRACT_CASE(sides_loaded_before_a_launch, QUICK),
    CONTRACT_CASE(sides_of_elt_size, LARGE),
    CONTRACT_CASE(a_side_has_memory_only_while_it_is_loaded, USUAL),
    CONTRACT_CASE(a_side_without_room_is_refused, QUICK),
    {0},
};
