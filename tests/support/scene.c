#include "tests/support/scene.h"

#include "base/core/common.h"
#include "bench/oracle.h"
#include "tests/support/test.h"

static size_t pixel_count(const struct scene *scene)
{
    return (size_t)scene->layout.width * scene->layout.height;
}

static void draw_uniform(struct scene *scene, float *values, size_t count, double low, double high)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (float)random_uniform(&scene->random, low, high);
}

void scene_recalibrate(struct scene *scene)
{
    draw_uniform(scene, scene->dark, pixel_count(scene), 5, 15);
    draw_uniform(scene, scene->flat_field, pixel_count(scene), 0.8, 1.2);
    draw_uniform(scene, scene->reference, scene->slope_count, -0.5, 0.5);
    scene->sensor =
        (struct engine_sensor){scene->dark, scene->flat_field, .reference = scene->reference};
    draw_uniform(scene, &scene->sensor.levels[0].threshold, 1, 2, 4);
    double size = 3 / sqrt(GREATER(scene->slope_count, 1));
    draw_uniform(scene, scene->matrix, (size_t)scene->layout.actuators * scene->slope_count, -size,
                 size);
}

struct scene *scene_create(struct layout layout, uint64_t seed)
{
    struct scene *scene = must_allocate(1, sizeof *scene);
    *scene = (struct scene){.layout = layout, .random = {seed}};
    struct engine_spec spec = scene_spec(scene, NULL);
    scene->slope_count = engine_slope_count(&spec);
    scene->dark = must_allocate(pixel_count(scene), sizeof(float));
    scene->flat_field = must_allocate(pixel_count(scene), sizeof(float));
    scene->reference = must_allocate(scene->slope_count, sizeof(float));
    scene->matrix = must_allocate((size_t)layout.actuators * scene->slope_count, sizeof(float));
    scene_recalibrate(scene);
    return scene;
}

void scene_destroy(struct scene *scene)
{
    if (!scene)
        return;
    free(scene->layout.boxes);
    free(scene->dark);
    free(scene->flat_field);
    free(scene->reference);
    free(scene->matrix);
    free(scene);
}

struct engine_spec scene_spec(const struct scene *scene, const char *engine_name)
{
    struct engine_spec spec = {
        .name = engine_name,
        .width = scene->layout.width,
        .height = scene->layout.height,
        .boxes = scene->layout.boxes,
        .box_count = scene->layout.box_count,
        .actuators = scene->layout.actuators,
        .device = ENGINE_ANY_DEVICE,
        .timeout_ns = INT64_C(10000000000),
        .sensor_count = scene->layout.sensor_count,
    };
    memcpy(spec.sensors, scene->layout.sensors, sizeof spec.sensors);
    return spec;
}

void scene_load(const struct scene *scene, struct engine *engine, int sensor_bank, int matrix_bank)
{
    struct error error;
    assert_succeeds(engine_load_sensor(engine, sensor_bank, &scene->sensor, &error), error);
    assert_succeeds(engine_load_matrix(engine, matrix_bank, scene->matrix, &error), error);
}

/* A quarter of the pixels are below the dark, and the others well above the threshold: a box with
 * a mere glimmer has no slope that single precision could give to 1e-4 px. */
static float draw_pixel(struct random *random, enum pixel_format format)
{
    double lowest = format == PIXEL_I16 || format == PIXEL_F32 ? -300 : 0;
    double highest = format == PIXEL_U8 ? 256 : format == PIXEL_I16 ? 32768 : 65536;
    double level = random_uniform(random, 0, 1);
    double value = random_below(random, 4) == 0 ? lowest + (5 - lowest) * level
                                                : 30 + (highest - 30) * level * level * level;
    return (float)(format == PIXEL_F32 ? value : floor(value));
}

struct scene_frame *scene_frame_create(struct scene *scene, enum pixel_format format)
{
    struct scene_frame *frame = must_allocate(1, sizeof *frame);
    frame->format = format;
    frame->values = must_allocate(pixel_count(scene), sizeof(float));
    frame->pixels = must_allocate(pixel_count(scene), pixel_bytes(format));
    frame->row_bytes = scene->layout.width * pixel_bytes(format);
    frame->slopes = must_allocate(scene->slope_count, sizeof(double));
    frame->product = must_allocate(scene->layout.actuators, sizeof(double));
    for (size_t i = 0; i < pixel_count(scene); i++)
        frame->values[i] = draw_pixel(&scene->random, format);
    scene_solve(scene, frame);
    return frame;
}

void scene_frame_destroy(struct scene_frame *frame)
{
    free(frame->values);
    free(frame->pixels);
    free(frame->slopes);
    free(frame->product);
    free(frame);
}

/* With one or two actuators the terms of a product can happen to cancel, which no engine can
 * help. So its norm counts as at least half of what terms of random sign give. */
static void solve_product(const struct scene *scene, struct scene_frame *frame)
{
    double product_squares = 0, term_squares = 0;
    const float *entry = scene->matrix;
    for (int row = 0; row < scene->layout.actuators; row++) {
        double sum = 0;
        for (int column = 0; column < scene->slope_count; column++) {
            double term = *entry++ * frame->slopes[column];
            sum += term;
            term_squares += term * term;
        }
        frame->product[row] = sum;
        product_squares += sum * sum;
    }
    frame->product_norm = fmax(sqrt(product_squares), sqrt(term_squares) / 2);
}

void scene_solve(const struct scene *scene, struct scene_frame *frame)
{
    pixels_from_float(frame->pixels, frame->format, frame->values, pixel_count(scene));
    struct engine_spec spec = scene_spec(scene, NULL);
    assert_true(oracle_measure(&spec, &scene->sensor, frame->values, frame->slopes, frame->fluxes));
    solve_product(scene, frame);
}

double scene_slope_error(const struct scene *scene, const struct scene_frame *frame,
                         const float *slopes)
{
    double largest = 0;
    for (int i = 0; i < scene->slope_count; i++) {
        double error = fabs(slopes[i] - frame->slopes[i]);
        if (isnan(error) || error > largest)
            largest = error;
    }
    return largest;
}

double scene_product_error(const struct scene *scene, const struct scene_frame *frame,
                           const float *product)
{
    double squares = 0;
    for (int i = 0; i < scene->layout.actuators; i++)
        squares += (product[i] - frame->product[i]) * (product[i] - frame->product[i]);
    return squares == 0 ? 0 : sqrt(squares) / frame->product_norm;
}

void scene_assert_answer(const struct scene *scene, const struct scene_frame *frame,
                         const float *slopes, const float *product)
{
    const struct layout *layout = &scene->layout;
    double slope_error = scene_slope_error(scene, frame, slopes);
    double product_error = scene_product_error(scene, frame, product);
    require(slope_error <= SLOPE_TOLERANCE_PX && product_error <= PRODUCT_TOLERANCE,
            "slopes are out by %g px and the product by %g (%d x %d pixels of format %d, %d boxes, "
            "%d actuators)",
            slope_error, product_error, layout->width, layout->height, frame->format,
            layout->box_count, layout->actuators);
}
