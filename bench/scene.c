#include "bench/scene.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/random.h"

#include <cblas.h>
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOISE_OFFSETS (1U << 18)
#define NOISE_STRIDE 162013U /* odd, so every offset comes once before any comes again */
#define DEFAULT_BOX_SIDE 6
#define TYPICAL_SLOPE 0.2 /* of random pixels, in pixels */

/* Large, so that a command is mostly its own frame's work, and a fault in it is not diluted. */
#define LEAK 0.5F

static void *own(struct scene *scene, size_t count, size_t size)
{
    return scene->owned[scene->owned_count++] = memory_zeroed(count, size);
}

static void fill(float *values, size_t count, double low, double high, uint64_t seed)
{
    struct random random = {seed};
    for (size_t i = 0; i < count; i++)
        values[i] = (float)random_uniform(&random, low, high);
}

static bool make_up(struct scene *scene, const float **array, size_t count, double low, double high)
{
    if (*array)
        return true;
    float *values = own(scene, count, sizeof *values);
    if (values)
        fill(values, count, low, high, scene->owned_count);
    *array = values;
    return values;
}

static void shuffle_boxes(struct box *boxes, int count)
{
    struct random random = {0};
    for (int i = count - 1; i > 0; i--) {
        int other = random_below(&random, i + 1);
        struct box box = boxes[i];
        boxes[i] = boxes[other];
        boxes[other] = box;
    }
}

/* A spec that has no boxes gets a pupil of `box_count` of them, or of what fits if that is 0. */
static bool place_boxes(struct scene *scene, int box_side, bool shuffle, struct error *error)
{
    struct engine_spec *engine = &scene->spec.engine;
    box_side = LESSER(box_side, LESSER(engine->width, engine->height));
    int grid = LESSER(engine->width, engine->height) / box_side;
    struct box *boxes = own(scene, engine->boxes ? engine->box_count : grid * grid, sizeof *boxes);
    if (!boxes)
        return error_no_memory(error);
    if (engine->boxes)
        memcpy(boxes, engine->boxes, engine->box_count * sizeof *boxes);
    else
        engine->box_count =
            pupil_lay_out(boxes, engine->width, engine->height, box_side, engine->box_count);
    if (shuffle)
        shuffle_boxes(boxes, engine->box_count);
    engine->boxes = boxes;
    return true;
}

struct matrix_work {
    struct scene *scene;
    float *random;                  /* to be filled, or NULL */
    double row_sums[MAX_ACTUATORS]; /* of magnitudes */
};

static void prepare_rows(void *argument, int part, int parts)
{
    struct matrix_work *work = argument;
    size_t slopes = scene_slopes(work->scene), actuators = scene_actuators(work->scene);
    double scale = 1 / sqrt((double)slopes);
    for (size_t row = actuators * part / parts; row < actuators * (part + 1) / parts; row++) {
        if (work->random)
            fill(work->random + row * slopes, slopes, -scale, scale, (row + 1) << 32);
        work->row_sums[row] = cblas_sasum(slopes, work->scene->spec.matrix + row * slopes, 1);
    }
}

static double largest_magnitude(const float *values, size_t count)
{
    return fabsf(values[cblas_isamax(count, values, 1)]);
}

/* The gain makes corrections about as large as the flat, whatever the matrix's units, so that
 * neither hides the other's error. The limits lie beyond the largest correction possible. */
static bool choose_law(struct scene *scene, const double *row_sums, struct error *error)
{
    struct loop_spec *spec = &scene->spec;
    size_t slopes = scene_slopes(scene), actuators = scene_actuators(scene);
    double worst_row = row_sums[cblas_idamax(actuators, row_sums, 1)];
    double mean_row = cblas_dasum(actuators, row_sums, 1) / actuators;
    if (!(worst_row > 0))
        return error_input(error, "the control matrix is all zeros, so no command could be "
                                  "checked; leave control.matrix out to use a random one");
    double flat = largest_magnitude(spec->shapes[LOOP_FLAT], actuators);
    double gain = flat / (TYPICAL_SLOPE * mean_row / sqrt((double)slopes));
    double worst_slope = GREATER(spec->engine.width, spec->engine.height) +
                         largest_magnitude(spec->sensor.reference, slopes);
    double reach = flat + gain * worst_row * worst_slope / LEAK;
    spec->limits = (struct guard_limits){-reach, reach, 2 * reach};
    spec->settings = (struct loop_settings){(float)gain, LEAK, NS_PER_MS, 3600 * NS_PER_S};
    return true;
}

static bool prepare_matrix(struct scene *scene, const struct cores *cores, struct error *error)
{
    struct matrix_work work = {.scene = scene};
    if (!scene->spec.matrix)
        scene->spec.matrix = work.random = own(scene, scene_matrix_bytes(scene, ENGINE_FP32), 1);
    if (!scene->spec.matrix)
        return error_no_memory(error);
    return cores_run_everywhere(cores, prepare_rows, &work, error) &&
           choose_law(scene, work.row_sums, error);
}

static bool make_noise(struct scene *scene)
{
    size_t count = scene_pixels(scene) + NOISE_OFFSETS;
    uint16_t *noise = own(scene, count, sizeof *noise);
    struct random random = {UINT64_MAX};
    for (size_t i = 0; noise && i < count; i++)
        noise[i] = (uint16_t)random_bits(&random);
    scene->noise = noise;
    return noise;
}

static bool make_arrays(struct scene *scene, const struct cores *cores, struct error *error)
{
    struct engine_sensor *sensor = &scene->spec.sensor;
    const float **flat = &scene->spec.shapes[LOOP_FLAT];
    if (*flat && largest_magnitude(*flat, scene_actuators(scene)) == 0)
        *flat = NULL;
    if (sensor->threshold == 0)
        sensor->threshold = 2000;
    if (!make_up(scene, &sensor->dark, scene_pixels(scene), 500, 1500) ||
        !make_up(scene, &sensor->flat_field, scene_pixels(scene), 0.9, 1.1) ||
        !make_up(scene, &sensor->reference, scene_slopes(scene), -0.1, 0.1) ||
        !make_up(scene, flat, scene_actuators(scene), -0.1, 0.1) || !make_noise(scene))
        return error_no_memory(error);
    return prepare_matrix(scene, cores, error);
}

bool scene_from_size(struct scene *scene, const struct size *size, bool shuffle,
                     const struct cores *cores, struct error *error)
{
    *scene = (struct scene){.rate_hz = size->rate_hz,
                            .spec.engine = {.width = size->side,
                                            .height = size->side,
                                            .box_count = size->slopes / 2,
                                            .actuators = size->actuators,
                                            .timeout_ns = 5 * NS_PER_S}};
    snprintf(scene->name, sizeof scene->name, "%s", size->name);
    return place_boxes(scene, size->box_side, shuffle, error) && make_arrays(scene, cores, error);
}

/* A file's name may hold any bytes, and this one goes to terminals and into XML. */
static void take_name(struct scene *scene, const char *name)
{
    char cut[sizeof scene->name / 3]; /* a bad byte becomes three */
    snprintf(cut, sizeof cut, "%.*s", (int)sizeof cut - 1, name);
    for (char *at = cut; *at; at++)
        if (iscntrl((unsigned char)*at) || !strncmp(at, "\xef\xbf\xbe", 3) ||
            !strncmp(at, "\xef\xbf\xbf", 3))
            *at = '?';
    json_t *valid = json_from_text(cut);
    snprintf(scene->name, sizeof scene->name, "%s", valid ? json_string_value(valid) : "CONFIG");
    json_decref(valid);
}

bool scene_from_spec(struct scene *scene, const char *name, const struct loop_spec *spec,
                     bool shuffle, const struct cores *cores, struct error *error)
{
    *scene = (struct scene){.rate_hz = 1000,
                            .spec = {.engine = spec->engine,
                                     .sensor = spec->sensor,
                                     .matrix = spec->matrix,
                                     .shapes[LOOP_FLAT] = spec->shapes[LOOP_FLAT]}};
    take_name(scene, name);
    struct engine_spec *engine = &scene->spec.engine;
    if (engine->box_count == 0)
        engine->boxes = NULL;
    int widest_grid = (int)sqrt(MAX_SLOPES / 2.0);
    int box_side = DIVIDE_UP(LESSER(engine->width, engine->height), widest_grid);
    if (!place_boxes(scene, GREATER(box_side, DEFAULT_BOX_SIDE), shuffle, error))
        return false;
    if (engine->actuators == 0)
        engine->actuators = LESSER(engine->box_count, MAX_ACTUATORS);
    return make_arrays(scene, cores, error);
}

void scene_free(struct scene *scene)
{
    while (scene->owned_count > 0)
        free(scene->owned[--scene->owned_count]);
}

/* Not memcpy, whose stores may bypass the cache and so spare the engine some work. */
VECTORISED static void copy_scrambled(uint16_t *restrict to, const uint16_t *restrict from,
                                      size_t count, uint16_t key)
{
    for (size_t i = 0; i < count; i++)
        to[i] = from[i] ^ key;
}

void scene_draw(const struct scene *scene, uint64_t frame, int first_row, int end_row,
                uint16_t *pixels)
{
    size_t width = scene->spec.engine.width, first = first_row * width;
    const uint16_t *source = scene->noise + frame * NOISE_STRIDE % NOISE_OFFSETS;
    uint16_t key = (uint16_t)random_bits(&(struct random){frame});
    copy_scrambled(pixels + first, source + first, (end_row - first_row) * width, key);
}
