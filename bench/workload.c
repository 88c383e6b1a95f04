#include "bench/workload.h"

#include "base/core/common.h"
#include "base/core/hash.h"
#include "base/core/json.h"
#include "base/core/log.h"
#include "base/core/random.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <cblas.h>
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOISE_OFFSETS (1U << 16) /* few, so that the camera's own reading stays in its cache */
#define LINE_PIXELS (CACHE_LINE / sizeof(uint16_t))
#define WRITE_AHEAD_BYTES 2048
#define DEFAULT_BOX_SIDE 6
#define TYPICAL_SLOPE 0.2 /* of random pixels, in pixels */

/* Large, so that a command is mostly its own frame's work, and a fault in it is not diluted. */
#define LEAK 0.5F

void *workload_own(struct workload *workload, size_t count, size_t size)
{
    return workload->owned[workload->owned_count++] = memory_zeroed(count, size);
}

static void fill(float *values, size_t count, double low, double high, uint64_t seed)
{
    struct random random = {seed};
    for (size_t i = 0; i < count; i++)
        values[i] = (float)random_uniform(&random, low, high);
}

bool workload_make_up(struct workload *workload, const float **array, size_t count, double low,
                      double high)
{
    if (*array)
        return true;
    float *values = workload_own(workload, count, sizeof *values);
    if (values)
        fill(values, count, low, high, workload->owned_count);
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
static bool place_boxes(struct workload *workload, int box_side, bool shuffle, struct error *error)
{
    struct engine_spec *engine = &workload->spec.engine;
    box_side = LESSER(box_side, LESSER(engine->width, engine->height));
    int grid = LESSER(engine->width, engine->height) / box_side;
    struct box *boxes =
        workload_own(workload, engine->boxes ? engine->box_count : grid * grid, sizeof *boxes);
    if (!boxes)
        return error_no_memory(error);
    if (engine->boxes) {
        memcpy(boxes, engine->boxes, engine->box_count * sizeof *boxes);
    } else {
        engine->box_count =
            pupil_lay_out(boxes, engine->width, engine->height, box_side, engine->box_count);
        engine->sensor_count = 0;
    }
    if (engine->sensor_count == 0) {
        enum sensor_method method = engine->sensors[0].method;
        engine->sensors[engine->sensor_count++] = (struct sensor_layout){
            sensor_is_pyramid(method) ? SENSOR_CENTROID : method, engine->box_count};
    }
    engine->boxes = boxes;
    for (int i = 0; shuffle && i < engine->sensor_count; boxes += engine->sensors[i++].box_count)
        shuffle_boxes(boxes, engine->sensors[i].box_count);
    return true;
}

static bool place_pupils(struct workload *workload, int pupil, int places, struct error *error)
{
    struct engine_spec *engine = &workload->spec.engine;
    struct box *boxes =
        workload_own(workload, (size_t)PYRAMID_PUPILS * pupil * pupil, sizeof *boxes);
    if (!boxes)
        return error_no_memory(error);
    engine->boxes = boxes;
    engine->box_count = engine->sensors[0].box_count =
        sensors_lay_out_pyramid(boxes, pupil, places);
    engine->sensor_count = 1;
    return true;
}

/* With the size's count of slopes, and pupils that fill the frame to its last row. */
static bool place_pyramid(struct workload *workload, const struct size *size, struct error *error)
{
    struct engine_spec *engine = &workload->spec.engine;
    engine->width = engine->height = sensors_pyramid_side(size);
    int values = sensor_methods[engine->sensors[0].method].slopes_per_point;
    return place_pupils(workload, engine->width / 2, size->slopes / values, error);
}

struct matrix_work {
    struct workload *workload;
    float *random;                  /* to be filled, or NULL */
    double row_sums[MAX_ACTUATORS]; /* of magnitudes */
};

static void prepare_rows(void *argument, int part, int parts)
{
    struct matrix_work *work = argument;
    size_t slopes = workload_slopes(work->workload), actuators = workload_actuators(work->workload);
    double scale = 1 / sqrt((double)slopes);
    for (size_t row = actuators * part / parts; row < actuators * (part + 1) / parts; row++) {
        if (work->random)
            fill(work->random + row * slopes, slopes, -scale, scale, (row + 1) << 32);
        work->row_sums[row] = cblas_sasum(slopes, work->workload->spec.matrix + row * slopes, 1);
    }
}

static double largest_magnitude(const float *values, size_t count)
{
    return fabsf(values[cblas_isamax(count, values, 1)]);
}

/* The gain makes corrections about as large as the flat, whatever the matrix's units, so that
 * neither hides the other's error. The limits lie beyond the largest correction possible. */
static bool choose_law(struct workload *workload, const double *row_sums, struct error *error)
{
    struct loop_spec *spec = &workload->spec;
    size_t slopes = workload_slopes(workload), actuators = workload_actuators(workload);
    double worst_row = row_sums[cblas_idamax(actuators, row_sums, 1)];
    workload->worst_row = worst_row;
    double mean_row = cblas_dasum(actuators, row_sums, 1) / actuators;
    if (!(worst_row > 0))
        return error_input(error, "the control matrix is all zeros, so no command could be "
                                  "checked; leave control.matrix out to use a random one");
    double flat = largest_magnitude(spec->shapes[LOOP_FLAT], actuators);
    double gain = flat / (TYPICAL_SLOPE * mean_row / sqrt((double)slopes));
    double worst_slope = GREATER(spec->engine.width, spec->engine.height) +
                         largest_magnitude(spec->sensor.reference, slopes);
    double reach = flat + gain * worst_row * worst_slope / LEAK;
    spec->limits = (struct guard_limits){.min = -reach, .max = reach, .max_step = 2 * reach};
    spec->settings = (struct loop_settings){.gain = (float)gain,
                                            .leak = LEAK,
                                            .ramp_ns = NS_PER_MS,
                                            .camera_timeout_ns = 3600 * NS_PER_S,
                                            .trips = {.light_fraction = 0.2F,
                                                      .light_ns = NS_PER_S,
                                                      .saturation_fraction = 0.25F,
                                                      .saturation_ns = NS_PER_S}};
    return true;
}

static bool prepare_matrix(struct workload *workload, const struct cores *cores,
                           struct error *error)
{
    struct matrix_work work = {.workload = workload};
    if (!workload->spec.matrix)
        workload->spec.matrix = work.random =
            workload_own(workload, workload_matrix_bytes(workload, ENGINE_FP32), 1);
    if (!workload->spec.matrix)
        return error_no_memory(error);
    return cores_run_everywhere(cores, prepare_rows, &work, error) &&
           choose_law(workload, work.row_sums, error);
}

static bool make_noise(struct workload *workload)
{
    size_t count = workload->raw_width + NOISE_OFFSETS;
    uint16_t *noise = workload_own(workload, count, sizeof *noise);
    struct random random = {UINT64_MAX};
    for (size_t i = 0; noise && i < count; i++)
        noise[i] = (uint16_t)random_bits(&random);
    workload->noise = noise;
    return noise;
}

/* Rows that are alike are read from one place. */
static void index_rows(const uint16_t **rows, const uint16_t *scene, size_t width, int height)
{
    uint64_t hashes[MAX_FRAME_SIDE];
    for (int row = 0; row < height; row++) {
        hashes[row] = hash_bytes(HASH_START, scene + row * width, width * sizeof *scene);
        size_t first = 0;
        while (hashes[first] != hashes[row])
            first++;
        rows[row] = scene + first * width;
    }
}

static bool make_scene(struct workload *workload)
{
    const struct engine_spec *engine = &workload->spec.engine;
    if (!sensors_need_scene(engine))
        return true;
    uint16_t *scene = workload_own(workload, workload_pixels(workload), sizeof *scene);
    float *pattern = workload_own(workload, workload_pixels(workload), sizeof *pattern);
    workload->scene = workload_own(workload, engine->height, sizeof *workload->scene);
    if (!scene || !pattern || !workload->scene)
        return false;
    sensors_paint_scene(engine, scene, pattern);
    index_rows(workload->scene, scene, engine->width, engine->height);
    workload->spec.sensor.pattern = pattern;
    return true;
}

static bool make_arrays(struct workload *workload, const struct cores *cores, struct error *error)
{
    workload->raw_width = workload->spec.engine.width;
    workload->raw_height = workload->spec.engine.height;
    workload->order = readout_order_names[ORDER_TOP_DOWN];
    struct engine_sensor *sensor = &workload->spec.sensor;
    const float **flat = &workload->spec.shapes[LOOP_FLAT];
    if (*flat && largest_magnitude(*flat, workload_actuators(workload)) == 0)
        *flat = NULL;
    for (int i = 0; i < MAX_SENSORS; i++)
        if (sensor->levels[i].threshold == 0)
            sensor->levels[i].threshold = 2000;
    if (!workload_make_up(workload, &sensor->dark, workload_pixels(workload), 500, 1500) ||
        !workload_make_up(workload, &sensor->flat_field, workload_pixels(workload), 0.9, 1.1) ||
        !workload_make_up(workload, &sensor->reference, workload_slopes(workload), -0.1, 0.1) ||
        !workload_make_up(workload, flat, workload_actuators(workload), -0.1, 0.1) ||
        !make_noise(workload) || !make_scene(workload))
        return error_no_memory(error);
    return prepare_matrix(workload, cores, error);
}

bool workload_from_size(struct workload *workload, const struct size *size,
                        const struct sensor_kind *kind, bool shuffle, const struct cores *cores,
                        struct error *error)
{
    *workload = (struct workload){.rate_hz = size->rate_hz,
                                  .spec.engine = {.solver = ENGINE_SOLVER_AUTO,
                                                  .width = size->side,
                                                  .height = size->side,
                                                  .box_count = size->slopes / 2,
                                                  .actuators = size->actuators,
                                                  .sensors[0].method = kind->method,
                                                  .timeout_ns = 5 * NS_PER_S},
                                  .spec.sensor.levels[0] = kind->levels};
    snprintf(workload->name, sizeof workload->name, "%s", size->name);
    workload->sensor = kind->name;
    if (kind->weighted && !workload_make_up(workload, &workload->spec.sensor.weights,
                                            workload_pixels(workload), 0.1, 1))
        return error_no_memory(error);
    return (sensor_is_pyramid(kind->method)
                ? place_pyramid(workload, size, error)
                : place_boxes(workload, size->box_side, shuffle, error)) &&
           make_arrays(workload, cores, error);
}

/* A file's name may hold any bytes, and this one goes to terminals and into XML. */
static void take_name(struct workload *workload, const char *name)
{
    char cut[sizeof workload->name / 3]; /* a bad byte becomes three */
    snprintf(cut, sizeof cut, "%.*s", (int)sizeof cut - 1, name);
    for (char *at = cut; *at; at++)
        if (iscntrl((unsigned char)*at) || !strncmp(at, "\xef\xbf\xbe", 3) ||
            !strncmp(at, "\xef\xbf\xbf", 3))
            *at = '?';
    json_t *valid = json_from_text(cut);
    snprintf(workload->name, sizeof workload->name, "%s",
             valid ? json_string_value(valid) : "CONFIG");
    json_decref(valid);
}

/* Where no sensor has boxes, the first one's are made up. */
static void warn_of_bare_sensors(const struct engine_spec *engine)
{
    for (int i = engine->box_count == 0; i < engine->sensor_count; i++)
        if (engine->sensors[i].box_count == 0)
            log_warning("sensor %d of %d has no boxes and is left out; calibrate it first, or give "
                        "its grid or pupils",
                        i + 1, engine->sensor_count);
}

bool workload_from_spec(struct workload *workload, const char *name, const struct loop_spec *spec,
                        bool shuffle, const struct cores *cores, struct error *error)
{
    *workload = (struct workload){.rate_hz = 1000,
                                  .spec = {.engine = spec->engine,
                                           .sensor = spec->sensor,
                                           .matrix = spec->matrix,
                                           .shapes[LOOP_FLAT] = spec->shapes[LOOP_FLAT]}};
    take_name(workload, name);
    struct engine_spec *engine = &workload->spec.engine;
    warn_of_bare_sensors(engine);
    if (engine->box_count == 0)
        engine->boxes = NULL;
    int pupil = LESSER(LESSER(engine->width, engine->height), (int)sqrt(MAX_SLOPES)) / 2;
    if (!engine->boxes && sensor_is_pyramid(engine->sensors[0].method) && pupil > 0 &&
        !place_pupils(workload, pupil, 0, error))
        return false;
    int widest_grid = (int)sqrt(MAX_SLOPES / 2.0);
    int box_side = DIVIDE_UP(LESSER(engine->width, engine->height), widest_grid);
    if (!place_boxes(workload, GREATER(box_side, DEFAULT_BOX_SIDE), shuffle, error))
        return false;
    if (engine->actuators == 0)
        engine->actuators = LESSER(engine_slope_count(engine) / 2, MAX_ACTUATORS);
    if (!make_arrays(workload, cores, error))
        return false;
    /* A quad cell's few random pixels are sometimes all faint, and the loop would then hold. */
    workload->spec.settings.trips.light_fraction = 0;
    return true;
}

/* Takes over the map's indices. */
static bool scramble(struct workload *workload, struct readout_map map, struct error *error)
{
    workload->indices = workload->owned[workload->owned_count++] = map.indices.values;
    workload->raw_width = map.raw_width;
    workload->raw_height = map.raw_height;
    if (workload->scene) {
        uint16_t *raw = workload_own(workload, (size_t)map.raw_width * map.raw_height, sizeof *raw);
        const uint16_t **rows = workload_own(workload, map.raw_height, sizeof *rows);
        if (!raw || !rows)
            return error_no_memory(error);
        for (size_t i = 0, width = workload->spec.engine.width; i < workload_pixels(workload); i++)
            raw[(size_t)workload->indices[i]] = workload->scene[i / width][i % width];
        index_rows(rows, raw, map.raw_width, map.raw_height);
        workload->scene = rows;
    }
    workload->spec.camera.map = workload->owned_map =
        pixel_map_create(&map.indices, map.raw_width, map.raw_height, error);
    return workload->owned_map && (make_noise(workload) || error_no_memory(error));
}

bool workload_reorder(struct workload *workload, enum readout_order order, struct error *error)
{
    const struct engine_spec *engine = &workload->spec.engine;
    struct readout_map map;
    workload->order = readout_order_names[order];
    return order == ORDER_TOP_DOWN ||
           (readout_order_make(&map, order, engine->width, engine->height, error) &&
            scramble(workload, map, error));
}

/* A raw frame of its own indices descrambles to the map. */
bool workload_follow_map(struct workload *workload, const struct pixel_map *map,
                         struct error *error)
{
    if (!map)
        return true;
    int count = map->raw_width * map->raw_height;
    float *raw = workload_own(workload, count, sizeof *raw);
    float *indices = raw ? calloc(workload_pixels(workload), sizeof *indices) : NULL;
    if (!indices)
        return error_no_memory(error);
    for (int i = 0; i < count; i++)
        raw[i] = (float)i;
    pixel_map_copy(map, &(struct pixel_transfer){raw, indices, map->width, PIXEL_F32, PIXEL_F32, 0,
                                                 map->raw_height});
    workload->order = "configured";
    return scramble(workload,
                    (struct readout_map){{2, {map->height, map->width}, indices, PIXEL_F32},
                                         map->raw_width,
                                         map->raw_height},
                    error);
}

void workload_free(struct workload *workload)
{
    pixel_map_destroy(workload->owned_map);
    while (workload->owned_count > 0)
        free(workload->owned[--workload->owned_count]);
}

/* Other cores have read these lines, and one at a time they would come back too slowly. */
static inline void claim_line(const void *line)
{
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
}

/* Not memcpy, whose stores may bypass the cache and so spare the engine some work. */
VECTORISED static void draw_row(uint16_t *restrict to, const uint16_t *restrict noise,
                                const uint16_t *restrict scene, size_t width, uint16_t key)
{
    for (size_t x = 0; x < width; x += LINE_PIXELS)
        claim_line((const char *)(to + x) + WRITE_AHEAD_BYTES);
    for (size_t x = 0; !scene && x < width; x++)
        to[x] = noise[x] ^ key;
    for (size_t x = 0; scene && x < width; x++)
        to[x] = (noise[x] ^ key) / 4 + scene[x];
}

void workload_draw(const struct workload *workload, uint64_t frame, int first_row, int end_row,
                   uint16_t *pixels)
{
    size_t width = workload->raw_width;
    uint64_t seed = random_bits(&(struct random){frame});
    for (int row = first_row; row < end_row; row++) {
        uint64_t bits = random_bits(&(struct random){seed + row});
        draw_row(pixels + row * width, workload->noise + bits % NOISE_OFFSETS,
                 workload->scene ? workload->scene[row] : NULL, width, (uint16_t)(bits >> 32));
    }
}
