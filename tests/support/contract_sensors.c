/* Every sensor's method, alone and together. */
#include "tests/support/contract.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

static struct layout measured_by(enum sensor_method method, struct layout layout)
{
    layout.sensor_count = 1;
    layout.sensors[0] = (struct sensor_layout){method, layout.box_count};
    return layout;
}

/* Square pupils that are not on a square, in a frame of 3 x 3 of them. */
static struct layout pyramid(enum sensor_method method, int side, int actuators)
{
    const int corners[PYRAMID_PUPILS][2] = {
        {1, 2}, {2 * side - 1, 0}, {0, 2 * side}, {2 * side, 2 * side - 2}};
    int places = side * side;
    struct layout layout =
        layout_scattered(3 * side + 1, 3 * side, PYRAMID_PUPILS * places, 1, actuators, 0);
    for (int i = 0; i < layout.box_count; i++)
        layout.boxes[i] = (struct box){corners[i / places][0] + i % side,
                                       corners[i / places][1] + i % places / side, 1, 1};
    return measured_by(method, layout);
}

/* The second sensor goes to the right of the first ones. */
static struct layout beside(struct layout left, struct layout right)
{
    struct layout both = left;
    both.box_count += right.box_count;
    both.boxes = must_allocate(both.box_count, sizeof *both.boxes);
    for (int i = 0; i < both.box_count; i++) {
        both.boxes[i] = i < left.box_count ? left.boxes[i] : right.boxes[i - left.box_count];
        both.boxes[i].x += i < left.box_count ? 0 : left.width;
    }
    both.width += right.width;
    both.height = GREATER(left.height, right.height);
    both.sensors[both.sensor_count++] = right.sensors[0];
    free(left.boxes);
    free(right.boxes);
    return both;
}

static size_t pixel_count(const struct rig *rig)
{
    return (size_t)rig->spec.width * rig->spec.height;
}

static float *draw_image(struct rig *rig, double low, double high)
{
    float *image = must_allocate(pixel_count(rig), sizeof *image);
    for (size_t i = 0; i < pixel_count(rig); i++)
        image[i] = (float)random_uniform(&rig->scene->random, low, high);
    return image;
}

/* Into the other bank, so that what the first holds cannot pass for it. */
static void reload(struct rig *rig)
{
    struct error error;
    rig->job.sensor_bank = !rig->job.sensor_bank;
    assert_succeeds(
        engine_load_sensor(rig->engine, rig->job.sensor_bank, &rig->scene->sensor, &error), error);
}

static void assert_random_frames(struct rig *rig)
{
    reload(rig);
    for (int i = 0; i < PIXEL_FORMATS; i++) {
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U8 + i);
        rig_start_partly(rig, frame, rig->rows_needed * i / PIXEL_FORMATS);
        assert_true(engine_finish(rig->engine)); /* dropped */
        rig_run(rig, frame, i ? 5 * i : 1, i % 2);
        rig_assert_answer(rig);
        scene_frame_destroy(frame);
    }
}

static void assert_refinements(struct rig *rig, struct layout layout)
{
    rig_open(rig, layout);
    struct engine_sensor *sensor = &rig->scene->sensor;
    float *weights = draw_image(rig, 0.1, 2), *bad = draw_image(rig, -9, 1);
    for (size_t i = 0; i < pixel_count(rig); i++)
        bad[i] = bad[i] > 0;
    const struct {
        float relative;
        int brightest;
        bool weighted, masked;
    } cases[] = {{0.3F, 0, 0, 0}, {0, 7, 0, 0}, {0, 0, 1, 0}, {0.1F, 12, 1, 1}, {0, 0, 0, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sensor->levels[0].relative = cases[i].relative;
        sensor->levels[0].brightest = cases[i].brightest;
        sensor->weights = cases[i].weighted ? weights : NULL;
        sensor->bad_pixels = cases[i].masked ? bad : NULL;
        assert_random_frames(rig);
    }
    free(weights);
    free(bad);
}

static void floors_weights_and_bad_pixels(void **rig)
{
    assert_refinements(*rig, layout_scattered(61, 47, 90, 9, 23, 1));
}

static void floors_and_weights_in_large_boxes(void **rig)
{
    const struct box boxes[] = {{0, 0, 150, 130}, {40, 20, 90, 100}, {3, 5, 40, 33}, {7, 1, 6, 6}};
    assert_refinements(*rig, layout_listed(150, 130, boxes, COUNT_OF(boxes), 5));
    assert_refinements(*rig, layout_grid(120, 120, 6, 40));
}

/* Each size takes another way through the engines, and the last boxes touch the frame's edge. */
static void floors_and_weights_in_grids(void **rig)
{
    assert_refinements(*rig, layout_grid(57, 9, 3, 5));
    assert_refinements(*rig, layout_grid(126, 28, 14, 5));
    assert_refinements(*rig, layout_grid(123, 41, 41, 5));
}

/* Few levels, so most are tied, and far apart, so that halving the range would take long. */
static void brightest_among_tied_pixels(void **state)
{
    struct rig *rig = *state;
    const float levels[] = {0, 1, 1, 2, 3, 3, 1e4F, 1e9F};
    for (int side = 6; side <= 12; side += 6) {
        rig_open(rig, layout_grid(10 * side, 2 * side, side, 3));
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_F32);
        for (size_t i = 0; i < pixel_count(rig); i++)
            frame->values[i] = levels[random_below(&rig->scene->random, COUNT_OF(levels))];
        const int counts[] = {1, side, 13, 14, side * side / 2, side * side - 1, side * side};
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            rig->scene->sensor = (struct engine_sensor){.levels[0].brightest = counts[i]};
            scene_solve(rig->scene, frame);
            reload(rig);
            rig_run(rig, frame, 2, true);
            rig_assert_answer(rig);
        }
        scene_frame_destroy(frame);
    }
}

static void assert_first_box(struct rig *rig, const float *pixels, double x, double y,
                             double tolerance)
{
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_F32);
    memcpy(frame->values, pixels, pixel_count(rig) * sizeof *pixels);
    scene_solve(rig->scene, frame);
    reload(rig);
    rig_run(rig, frame, 1, true);
    assert_near(engine_slopes(rig->engine)[0], x, tolerance);
    assert_near(engine_slopes(rig->engine)[rig->scene->slope_count / 2], y, tolerance);
    scene_frame_destroy(frame);
}

static void floors_give_known_centroids(void **state)
{
    struct rig *rig = *state;
    rig_open(rig, layout_listed(3, 2, &(struct box){0, 0, 3, 2}, 1, 1));
    const float pixels[] = {10, 4, 6, 0, 1, 2}, weights[] = {0, 1, 1, 1, 0, 0};
    rig->scene->sensor = (struct engine_sensor){.levels[0].relative = 0.5F};
    assert_first_box(rig, pixels, (-5 + 1) / 6.0, -0.5, 1e-6);
    rig->scene->sensor = (struct engine_sensor){.levels[0].brightest = 3};
    assert_first_box(rig, pixels, (-8 + 4) / 14.0, -0.5, 1e-6);
    rig->scene->sensor = (struct engine_sensor){.weights = weights};
    assert_first_box(rig, pixels, 0.6, -0.5, 1e-6);
    rig->scene->sensor = (struct engine_sensor){.bad_pixels = weights, .levels[0].threshold = -1};
    assert_first_box(rig, pixels, (-11 + 3) / 16.0, (-11 + 5) / 32.0, 1e-6);
    rig->scene->sensor = (struct engine_sensor){.levels[0].brightest = 2};
    assert_first_box(rig, (float[]){9, 9, 9, 1, 1, 1}, 0, 0, 0);
}

/* A spot on a background, elongated along a diagonal. */
static void paint_spot(float *image, int width, struct box box, double x, double y)
{
    for (int row = 0; row < box.height; row++)
        for (int column = 0; column < box.width; column++) {
            double u = (column - (box.width - 1) / 2.0 - x) / LESSER(box.width, 12);
            double v = (row - (box.height - 1) / 2.0 - y) / LESSER(box.height, 12);
            double size = 8 * (u + v) * (u + v) + 32 * (u - v) * (u - v);
            image[(size_t)(box.y + row) * width + box.x + column] =
                (float)floor(40 + 200 * exp(-size));
        }
}

static void correlation_finds_a_known_shift(void **state)
{
    struct rig *rig = *state;
    struct box box = {0, 0, 16, 16};
    rig_open(rig, measured_by(SENSOR_CORRELATION, layout_listed(16, 16, &box, 1, 1)));
    float pattern[16 * 16], pixels[16 * 16];
    paint_spot(pattern, 16, box, 0, 0);
    paint_spot(pixels, 16, box, 1.3, -2.4);
    rig->scene->sensor = (struct engine_sensor){.pattern = pattern, .levels[0].search = 4};
    assert_first_box(rig, pixels, 1.3, -2.4, 0.05);
    assert_first_box(rig, pattern, 0, 0, 1e-5);
    rig->scene->sensor.pattern = NULL;
    assert_first_box(rig, pixels, 0, 0, 0);
    float blank[16 * 16];
    for (size_t i = 0; i < COUNT_OF(blank); i++)
        blank[i] = 0.7F;
    rig->scene->sensor.pattern = blank;
    assert_first_box(rig, pixels, 0, 0, 0);
    rig->scene->sensor.pattern = pattern;
    for (size_t i = 0; i < COUNT_OF(pixels); i++)
        pixels[i] = 0.1F;
    assert_first_box(rig, pixels, 0, 0, 0);
}

/* Random pixels have no peak that single precision must agree on, so these boxes get spots. */
static void assert_shifted_spots(struct rig *rig, int first_box, int end_box)
{
    struct scene *scene = rig->scene;
    float *pattern = draw_image(rig, 0, 1);
    scene->sensor.pattern = pattern;
    for (int i = first_box; i < end_box; i++)
        paint_spot(pattern, rig->spec.width, scene->layout.boxes[i], 0, 0);
    reload(rig);
    for (int format = 1; format <= PIXEL_FORMATS; format++) {
        struct scene_frame *frame = scene_frame_create(scene, format);
        for (int i = first_box; i < end_box; i++)
            paint_spot(frame->values, rig->spec.width, scene->layout.boxes[i],
                       random_uniform(&scene->random, -1.4, 1.4),
                       random_uniform(&scene->random, -1.4, 1.4));
        scene_solve(scene, frame);
        rig_start_partly(rig, frame, rig->rows_needed / 2);
        assert_true(engine_finish(rig->engine));
        rig_run(rig, frame, 2 * format - 1, format % 2);
        rig_assert_answer(rig);
        scene_frame_destroy(frame);
    }
    free(pattern);
}

static void assert_correlation(struct rig *rig, struct layout layout, int search)
{
    rig_open(rig, measured_by(SENSOR_CORRELATION, layout));
    rig->scene->sensor.levels[0].search = search;
    assert_shifted_spots(rig, 0, layout.box_count);
}

static void correlation_of_many_shapes(void **rig)
{
    const struct box boxes[] = {
        {0, 0, 13, 9}, {14, 1, 6, 17}, {21, 0, 8, 8}, {0, 19, 33, 12}, {30, 0, 1, 1}};
    assert_correlation(*rig, layout_listed(33, 31, boxes, COUNT_OF(boxes), 7),
                       CORRELATION_MAX_SEARCH);
    assert_correlation(*rig, layout_grid(72, 40, 8, 30), 2);
}

static void correlation_in_grids(void **rig)
{
    assert_correlation(*rig, layout_grid(126, 18, 6, 9), 1);
    assert_correlation(*rig, layout_grid(51, 34, 17, 9), 8);
    assert_correlation(*rig, layout_grid(82, 41, 41, 9), 3);
}

static void correlation_of_a_solar_sensor(void **rig)
{
    assert_correlation(*rig, layout_grid(340, 200, 20, 100), 4);
}

static void correlation_in_a_large_box(void **rig)
{
    assert_correlation(*rig, layout_listed(30, 70, &(struct box){1, 2, 20, 66}, 1, 2), 2);
    assert_correlation(*rig, layout_listed(30, 140, &(struct box){1, 2, 20, 136}, 1, 2), 2);
}

static void pyramid_gives_known_slopes(void **state)
{
    struct rig *rig = *state;
    rig_open(rig, measured_by(SENSOR_PYRAMID_SLOPES, layout_grid(2, 2, 1, 1)));
    const float pixels[] = {1, 2, 4, 13};
    rig->scene->sensor = (struct engine_sensor){.reference = (float[]){0.125F, 0}};
    assert_first_box(rig, pixels, 0.5 - 0.125, 0.7, 1e-6);
    rig->scene->sensor.levels[0].min_flux = 20;
    assert_first_box(rig, pixels, 0, 0, 0);
    assert_true(rig->product[0] == 0);
}

static void assert_pyramid(struct rig *rig, struct layout layout)
{
    rig_open(rig, layout);
    assert_random_frames(rig);
    for (int turn = 0; turn < 2; turn++) { /* another matrix, in the other bank and in the same */
        struct error error;
        rig->scene->matrix[turn] += 1;
        rig->job.matrix_bank = 1;
        assert_succeeds(engine_load_matrix(rig->engine, 1, rig->scene->matrix, &error), error);
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
        rig_assert_frame(rig, frame);
        scene_frame_destroy(frame);
    }
    rig->scene->reference[0] += 1;
    assert_random_frames(rig);
}

static void pyramids_follow_their_matrix_and_reference(void **rig)
{
    assert_pyramid(*rig, pyramid(SENSOR_PYRAMID_SLOPES, 19, 31));
    assert_pyramid(*rig, pyramid(SENSOR_PYRAMID_PIXELS, 13, 18));
}

static void large_pyramid(void **rig)
{
    assert_pyramid(*rig, pyramid(SENSOR_PYRAMID_SLOPES, 68, 300));
}

static void assert_infinite_light_spoils(struct rig *rig, int width)
{
    for (enum sensor_method method = 0; method <= SENSOR_PYRAMID_PIXELS; method++) {
        int side = sensor_is_pyramid(method) ? 1 : 2;
        rig_open(rig, measured_by(method, layout_grid(width, 2, side, 1)));
        rig->scene->sensor.levels[0] =
            (struct sensor_levels){.relative = 0.5F, .brightest = 2, .search = 1};
        reload(rig);
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_F32);
        frame->values[1] = INFINITY;
        scene_solve(rig->scene, frame);
        rig_run(rig, frame, 1, true);
        assert_false(isfinite(rig->product[0]));
        scene_frame_destroy(frame);
    }
}

static void infinite_light_spoils_every_method(void **rig)
{
    assert_infinite_light_spoils(*rig, 2);
    assert_infinite_light_spoils(*rig, 8);
}

static void sensors_of_every_kind_together(void **state)
{
    struct rig *rig = *state;
    struct layout layout = measured_by(SENSOR_CORRELATION, layout_grid(32, 56, 8, 45));
    int correlated = layout.box_count;
    layout = beside(layout, pyramid(SENSOR_PYRAMID_SLOPES, 35, 0));
    layout = beside(layout, measured_by(SENSOR_CENTROID, layout_grid(48, 64, 4, 0)));
    layout = beside(layout, measured_by(SENSOR_CENTROID, layout_scattered(5, 5, 0, 1, 0, 0)));
    layout = beside(layout, pyramid(SENSOR_PYRAMID_PIXELS, 6, 0));
    layout = beside(layout, measured_by(SENSOR_CENTROID, layout_scattered(30, 70, 20, 12, 0, 3)));
    rig_open(rig, layout);
    for (int i = 0; i < layout.sensor_count; i++)
        rig->scene->sensor.levels[i] =
            (struct sensor_levels){.threshold = 2 + 0.5F * (float)i, .search = 3};
    rig->scene->sensor.levels[5].relative = 0.2F;
    assert_shifted_spots(rig, 0, correlated);
    rig->scene->sensor.levels[1].min_flux = 1e9F;
    assert_shifted_spots(rig, 0, correlated);
}

const struct contract_case contract_sensors[] = {
    CONTRACT_CASE(floors_give_known_centroids, QUICK),
    CONTRACT_CASE(floors_weights_and_bad_pixels, QUICK),
    CONTRACT_CASE(floors_and_weights_in_large_boxes, USUAL),
    CONTRACT_CASE(floors_and_weights_in_grids, QUICK),
    CONTRACT_CASE(brightest_among_tied_pixels, QUICK),
    CONTRACT_CASE(correlation_finds_a_known_shift, QUICK),
    CONTRACT_CASE(correlation_of_many_shapes, QUICK),
    CONTRACT_CASE(correlation_in_grids, QUICK),
    CONTRACT_CASE(correlation_of_a_solar_sensor, LARGE),
    CONTRACT_CASE(correlation_in_a_large_box, QUICK),
    CONTRACT_CASE(pyramid_gives_known_slopes, QUICK),
    CONTRACT_CASE(pyramids_follow_their_matrix_and_reference, QUICK),
    CONTRACT_CASE(large_pyramid, USUAL),
    CONTRACT_CASE(infinite_light_spoils_every_method, QUICK),
    CONTRACT_CASE(sensors_of_every_kind_together, QUICK),
    {0},
};
