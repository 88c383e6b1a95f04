/* The arithmetic at its edges. */
#include "base/core/common.h"
#include "tests/support/contract.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

/* Rounding to half precision is out by at most 2^-11, and by 2e-4 on average. */
#define HALF_TOLERANCE 4e-4

#define WIDTH 30
#define BOXES 20

/* Five by four boxes of 6 px. */
static struct scene_frame *open_grid(struct rig *rig, enum pixel_format format)
{
    rig_open(rig, layout_grid(WIDTH, 24, 6, 40));
    return scene_frame_create(rig->scene, format);
}

static float *pixel_of(struct rig *rig, struct scene_frame *frame, int box, int x, int y)
{
    const struct box *place = &rig->scene->layout.boxes[box];
    return &frame->values[(place->y + y) * rig->spec.width + place->x + x];
}

static void fill_box(struct rig *rig, struct scene_frame *frame, int box, float value)
{
    for (int y = 0; y < rig->scene->layout.boxes[box].height; y++)
        for (int x = 0; x < rig->scene->layout.boxes[box].width; x++)
            *pixel_of(rig, frame, box, x, y) = value;
}

/* After a change to the scene or the frame. */
static void assert_changed_frame(struct rig *rig, struct scene_frame *frame)
{
    scene_load(rig->scene, rig->engine, 0, 0);
    scene_solve(rig->scene, frame);
    rig_assert_frame(rig, frame);
}

static void assert_slopes(struct rig *rig, int box, double x, double y, double tolerance)
{
    assert_near(engine_slopes(rig->engine)[box], x, tolerance);
    assert_near(engine_slopes(rig->engine)[rig->spec.box_count + box], y, tolerance);
}

static void one_lit_pixel_gives_its_place(void **state)
{
    struct rig *rig = *state;
    struct scene_frame *frame = open_grid(rig, PIXEL_U16);
    rig->scene->sensor = (struct engine_sensor){0};
    fill_box(rig, frame, 7, 0);
    *pixel_of(rig, frame, 7, 5, 1) = 1;
    assert_changed_frame(rig, frame);
    assert_slopes(rig, 7, 2.5, -1.5, 1e-6);
    scene_frame_destroy(frame);
}

static void faint_boxes_give_exactly_zero(void **state)
{
    struct rig *rig = *state;
    struct scene_frame *frame = open_grid(rig, PIXEL_U8);
    const float *reference = rig->scene->reference;
    fill_box(rig, frame, 3, 4);
    assert_changed_frame(rig, frame);
    assert_slopes(rig, 3, 0, 0, 0);

    rig->scene->sensor =
        (struct engine_sensor){.reference = reference, .levels[0].min_flux = 4 * 36};
    fill_box(rig, frame, 4, 0);
    *pixel_of(rig, frame, 4, 0, 0) = 4 * 36 + 1;
    assert_changed_frame(rig, frame);
    assert_slopes(rig, 3, 0, 0, 0);
    assert_slopes(rig, 4, -2.5 - reference[4], -2.5 - reference[BOXES + 4], 1e-6);
    scene_frame_destroy(frame);
}

static void flux_takes_in_the_faint_boxes(void **state)
{
    struct rig *rig = *state;
    struct scene_frame *frame = open_grid(rig, PIXEL_U8);
    rig->scene->sensor =
        (struct engine_sensor){.levels[0].threshold = 1, .levels[0].min_flux = 100};
    for (int box = 0; box < BOXES; box++)
        fill_box(rig, frame, box, box == 5 ? 11 : 3);
    assert_changed_frame(rig, frame);
    assert_near(rig->fluxes[0], 36 * (10 + 2 * (BOXES - 1)), 0);
    scene_frame_destroy(frame);
}

static void nan_and_minus_infinity_are_no_light(void **state)
{
    struct rig *rig = *state;
    struct scene_frame *frame = open_grid(rig, PIXEL_F32);
    for (int box = 0; box < BOXES; box++)
        *pixel_of(rig, frame, box, box % 6, box / 6) = box % 3 ? NAN : -INFINITY;
    fill_box(rig, frame, 9, NAN);
    assert_changed_frame(rig, frame);
    assert_slopes(rig, 9, 0, 0, 0);
    scene_frame_destroy(frame);
}

static void infinity_spoils_its_own_box_and_frame_alone(void **state)
{
    struct rig *rig = *state;
    struct scene_frame *frame = open_grid(rig, PIXEL_F32);
    float *pixel = pixel_of(rig, frame, 6, 0, 2);
    *pixel = INFINITY;
    scene_solve(rig->scene, frame);
    rig_run(rig, frame, 4, true);
    for (int i = 0; i < rig->spec.actuators; i++)
        assert_false(isfinite(rig->product[i]));
    for (int i = 0; i < 2 * BOXES; i++)
        if (i % BOXES != 6)
            assert_near(engine_slopes(rig->engine)[i], frame->slopes[i], SLOPE_TOLERANCE_PX);
    *pixel = 100;
    assert_changed_frame(rig, frame);
    scene_frame_destroy(frame);
}

static void pixels_outside_the_boxes_do_not_count(void **state)
{
    struct rig *rig = *state;
    rig_open(rig, layout_scattered(WIDTH, 24, 12, 7, 9, 1));
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_F32);
    for (int i = 0; i < WIDTH * 24; i++)
        frame->values[i] = INFINITY;
    for (int box = 0; box < rig->spec.box_count; box++)
        fill_box(rig, frame, box, 50.0F * (float)(1 + box));
    assert_changed_frame(rig, frame);
    scene_frame_destroy(frame);
}

/* The hardest case for single precision. */
static void spots_lie_far_apart_in_long_boxes(void **state)
{
    static const struct box boxes[] = {
        {0, 0, 4096, 2}, {0, 2, 4096, 2}, {9, 4, 1000, 2}, {2000, 4, 64, 64}};
    struct rig *rig = *state;
    rig_open(rig, layout_listed(4096, 68, boxes, COUNT_OF(boxes), 10));
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    for (int box = 1; box < rig->spec.box_count; box++) {
        fill_box(rig, frame, box, 0);
        *pixel_of(rig, frame, box, 2, 0) = 40001;
        *pixel_of(rig, frame, box, boxes[box].width - 1, 1) = 60013;
    }
    assert_changed_frame(rig, frame);
    scene_frame_destroy(frame);
}

static void no_matrix_gives_zeros(void **state)
{
    struct rig *rig = *state;
    struct scene_frame *frame = open_grid(rig, PIXEL_U16);
    rig_assert_frame(rig, frame);
    struct error error;
    assert_succeeds(engine_load_matrix(rig->engine, 0, NULL, &error), error);
    memset(rig->scene->matrix, 0, sizeof(float) * rig->spec.actuators * 2 * BOXES);
    scene_solve(rig->scene, frame);
    rig_assert_frame(rig, frame);
    scene_frame_destroy(frame);
}

static float units_of_row(int row)
{
    return (const float[]){1, 1e-20F, 1e20F}[row % 3];
}

/* Gives the rows very different units, and takes them out of the product again. */
static double error_with_mixed_units(struct rig *rig, struct layout layout)
{
    rig_open(rig, layout);
    struct scene *scene = rig->scene;
    struct scene_frame *frame = scene_frame_create(scene, PIXEL_U16);
    for (int i = 0; i < layout.actuators * scene->slope_count; i++)
        scene->matrix[i] *= units_of_row(i / scene->slope_count);
    scene_load(scene, rig->engine, 0, 0);
    rig_run(rig, frame, 4, true);
    for (int row = 0; row < layout.actuators; row++)
        rig->product[row] /= units_of_row(row);
    assert_near(scene_slope_error(scene, frame, engine_slopes(rig->engine)), 0, SLOPE_TOLERANCE_PX);
    double error = scene_product_error(scene, frame, rig->product);
    scene_frame_destroy(frame);
    return error;
}

static void rows_have_any_units(void **rig)
{
    assert_near(error_with_mixed_units(*rig, layout_named("lab")), 0, PRODUCT_TOLERANCE);
}

static void assert_half_precision(struct rig *rig, struct layout layout)
{
    rig->spec.precision = ENGINE_FP16;
    if (strcmp(rig->spec.name, "cuda-launch") == 0) {
        struct error refusal;
        free(layout.boxes);
        assert_null(engine_create(&rig->spec, &refusal));
        assert_contains(refusal.text, "no half precision");
        return;
    }
    double error = error_with_mixed_units(rig, layout);
    require(error > PRODUCT_TOLERANCE && error <= HALF_TOLERANCE,
            "an error of %g is not that of half precision", error);
}

static void half_precision_has_its_stated_error(void **rig)
{
    assert_half_precision(*rig, layout_scattered(61, 47, 53, 7, 101, 2));
}

static void half_precision_at_xao_size(void **rig)
{
    assert_half_precision(*rig, layout_named("xao"));
}

const struct contract_case contract_values[] = {
    CONTRACT_CASE(one_lit_pixel_gives_its_place, QUICK),
    CONTRACT_CASE(faint_boxes_give_exactly_zero, QUICK),
    CONTRACT_CASE(flux_takes_in_the_faint_boxes, QUICK),
    CONTRACT_CASE(nan_and_minus_infinity_are_no_light, QUICK),
    CONTRACT_CASE(infinity_spoils_its_own_box_and_frame_alone, QUICK),
    CONTRACT_CASE(pixels_outside_the_boxes_do_not_count, QUICK),
    CONTRACT_CASE(spots_lie_far_apart_in_long_boxes, USUAL),
    CONTRACT_CASE(no_matrix_gives_zeros, QUICK),
    CONTRACT_CASE(rows_have_any_units, USUAL),
    CONTRACT_CASE(half_precision_has_its_stated_error, QUICK),
    CONTRACT_CASE(half_precision_at_xao_size, USUAL),
    {0},
};
