/* Puts every sensor's pairs of slopes in the order in which a readout completes them. */
#include "base/os/memory.h"
#include "kernels/backend.h"

#include <stdlib.h>

struct pair {
    struct stream_box streamed;
    int slopes[2];
    struct pupil_pixels pixels;
};

/* One sensor's part of the tables. */
struct part {
    int sensor, first_slope;
    const struct box *boxes;
    struct pair *pairs;
};

static int end_row_of(const struct engine_spec *spec, const struct box *box)
{
    int end_row = spec->end_rows ? 0 : box_end_row(box);
    for (int y = box->y; spec->end_rows && y < box_end_row(box); y++)
        for (int x = box->x; x < box->x + box->width; x++)
            end_row = GREATER(end_row, spec->end_rows[y * spec->width + x]);
    return end_row;
}

static struct box bounds_of(const struct box *boxes, int count)
{
    int left = boxes->x, top = boxes->y, right = 0, bottom = 0;
    for (const struct box *box = boxes; box < boxes + count; box++) {
        left = LESSER(left, box->x);
        top = LESSER(top, box->y);
        right = GREATER(right, box->x + box->width);
        bottom = GREATER(bottom, box_end_row(box));
    }
    return (struct box){left, top, right - left, bottom - top};
}

static void list_boxes(const struct engine_spec *spec, struct part part, int count)
{
    for (int i = 0; i < count; i++)
        part.pairs[i] = (struct pair){
            .streamed = {part.boxes[i], part.sensor, end_row_of(spec, &part.boxes[i])},
            .slopes = {part.first_slope + i, part.first_slope + count + i}};
}

/* From the same place of `pupils` pupils, which lie `places` apart in the table. */
static struct pair pair_of_pupils(const struct engine_spec *spec, const struct box *pixel,
                                  int pupils, int places)
{
    struct pair pair = {.pixels = {{-1, -1, -1, -1}}};
    for (int pupil = 0; pupil < pupils; pupil++, pixel += places) {
        pair.pixels.at[pupil] = pixel->y * spec->width + pixel->x;
        if (end_row_of(spec, pixel) > pair.streamed.end_row)
            pair.streamed = (struct stream_box){*pixel, .end_row = end_row_of(spec, pixel)};
    }
    return pair;
}

static void list_pyramid(const struct engine *engine, struct part part)
{
    struct sensor_layout layout = engine->spec.sensors[part.sensor];
    int places = layout.box_count / PYRAMID_PUPILS, count = sensor_slope_count(layout) / 2;
    int pupils = layout.method == SENSOR_PYRAMID_SLOPES ? PYRAMID_PUPILS : 2, end_row = 0;
    for (int i = 0; i < count; i++) {
        int first = i / places * pupils * places + i % places;
        struct pair *pair = &part.pairs[i];
        *pair = pair_of_pupils(&engine->spec, &part.boxes[first], pupils, places);
        pair->streamed.sensor = part.sensor;
        pair->slopes[0] = part.first_slope + first;
        pair->slopes[1] = part.first_slope + first + places;
        end_row = GREATER(end_row, pair->streamed.end_row);
    }
    /* To be divided first, all wait for the last row, which also keeps them together. */
    for (int i = 0; !engine->pyramid.in_use && i < count; i++)
        part.pairs[i].streamed = (struct stream_box){{0, 0, 1, 1}, part.sensor, end_row};
}

static void list_pairs(struct engine *engine, const struct box *boxes, struct pair *pairs)
{
    struct part part = {.boxes = boxes, .pairs = pairs};
    for (; part.sensor < engine->spec.sensor_count; part.sensor++) {
        struct sensor_layout layout = engine->spec.sensors[part.sensor];
        if (layout.box_count == 0)
            continue;
        engine->bounds[part.sensor] = bounds_of(part.boxes, layout.box_count);
        if (sensor_is_pyramid(layout.method))
            list_pyramid(engine, part);
        else
            list_boxes(&engine->spec, part, layout.box_count);
        part.boxes += layout.box_count;
        part.first_slope += sensor_slope_count(layout);
        part.pairs += sensor_slope_count(layout) / 2;
    }
}

static int compare_completion(const void *left, const void *right)
{
    const struct pair *first = left, *second = right;
    const struct stream_box *a = &first->streamed, *b = &second->streamed;
    if (a->end_row != b->end_row)
        return a->end_row - b->end_row;
    if (a->sensor != b->sensor)
        return a->sensor - b->sensor;
    if (box_end_row(&a->box) != box_end_row(&b->box))
        return box_end_row(&a->box) - box_end_row(&b->box);
    return a->box.x != b->box.x ? a->box.x - b->box.x : first->slopes[0] - second->slopes[0];
}

static bool check_sensors(const struct engine_spec *spec, struct error *error)
{
    int boxes = 0;
    for (int i = 0; i < spec->sensor_count; i++) {
        struct sensor_layout layout = spec->sensors[i];
        if (sensor_is_pyramid(layout.method) && layout.box_count % PYRAMID_PUPILS)
            return error_input(error, "a pyramid's %d pixels do not make four equal pupils",
                               layout.box_count);
        boxes += layout.box_count;
    }
    return boxes == spec->box_count ||
           error_input(error, "the sensors have %d boxes, but the table has %d", boxes,
                       spec->box_count);
}

bool stream_order(struct engine *engine, const struct box *boxes, struct error *error)
{
    if (!check_sensors(&engine->spec, error))
        return false;
    size_t count = engine->stream_count = engine_slope_count(&engine->spec) / 2;
    struct pair *pairs = memory_zeroed(count, sizeof *pairs);
    engine->stream = memory_zeroed(count, sizeof *engine->stream);
    engine->slope_indices = memory_zeroed(count, 2 * sizeof(int));
    engine->pupil_pixels = memory_zeroed(count, sizeof *engine->pupil_pixels);
    if (!pairs || !engine->stream || !engine->slope_indices || !engine->pupil_pixels) {
        free(pairs);
        return error_no_memory(error);
    }
    list_pairs(engine, boxes, pairs);
    engine->scrambled = engine->spec.end_rows;
    engine->spec.end_rows = NULL;
    qsort(pairs, count, sizeof *pairs, compare_completion);
    for (size_t i = 0; i < count; i++) {
        engine->stream[i] = pairs[i].streamed;
        engine->slope_indices[2 * i] = pairs[i].slopes[0];
        engine->slope_indices[2 * i + 1] = pairs[i].slopes[1];
        engine->pupil_pixels[i] = pairs[i].pixels;
    }
    free(pairs);
    return true;
}

void stream_free(struct engine *engine)
{
    free(engine->stream);
    free(engine->slope_indices);
    free(engine->pupil_pixels);
}
