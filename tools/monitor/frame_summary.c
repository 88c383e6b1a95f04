#include "tools/monitor/frame_summary.h"

#include "ao/linalg/vector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FRAMES 8 /* that one summary covers */
#define TRIES 3  /* at pixels, whose ring may hold only a few frames */

void frame_summary_free(struct frame_summary *summary)
{
    free(summary->record);
    free(summary->earlier);
    free(summary->arrows);
    free(summary->marks);
    free(summary->pixels);
    free(summary->light);
    for (int i = 0; i < MAX_SENSORS; i++) {
        array_free(&summary->sensors[i].dark.array);
        array_free(&summary->sensors[i].flat_field.array);
        array_free(&summary->sensors[i].bad_pixels.array);
    }
    for (int i = 0; i < MAX_MIRRORS; i++) {
        array_free(&summary->mirrors[i].min.array);
        array_free(&summary->mirrors[i].max.array);
    }
    memset(summary, 0, sizeof *summary);
}

static bool allocate(struct frame_summary *summary, const struct monitor *monitor)
{
    frame_summary_free(summary);
    struct ring_geometry size = summary->size = ring_geometry(monitor->records);
    for (int i = 0; i < monitor->system.layout.sensor_count; i++) {
        summary->point_count += layout_points(&monitor->system.layout.sensors[i]);
        summary->box_count += monitor->system.layout.sensors[i].box_count;
    }
    if (!(summary->record = calloc(1, telemetry_record_bytes(size.slopes, size.actuators))) ||
        !(summary->earlier = calloc(1, telemetry_record_bytes(size.slopes, size.actuators))) ||
        !(summary->arrows = calloc(2 * summary->point_count + 1, sizeof *summary->arrows)) ||
        !(summary->marks = calloc(size.actuators + 1, 1)) ||
        !(summary->light = calloc(summary->box_count + 1, sizeof *summary->light)))
        return false;
    summary->attached_ns = monitor->attached_ns;
    return true;
}

static double mean_square(const struct layout_sensor *sensor, const float *slopes)
{
    double norm = vector_float_norm(slopes + sensor->first_slope, sensor->slopes);
    return norm * norm / GREATER(sensor->slopes, 1);
}

static void draw_arrows(struct frame_summary *summary, const struct system *system)
{
    float *arrow = summary->arrows;
    for (int i = 0; i < system->layout.sensor_count; i++)
        for (int point = 0; point < layout_points(&system->layout.sensors[i]); point++)
            for (int axis = 0; axis < 2; axis++)
                *arrow++ = (float)layout_slope_along(&system->layout.sensors[i],
                                                     summary->record->values, 1, point, axis);
}

/* What was `record` becomes `earlier`, unless the copy is torn. */
static bool read_record(struct frame_summary *summary, const struct ring *ring, uint64_t index)
{
    struct telemetry_record *room = summary->earlier;
    if (ring_read(ring, index, room,
                  telemetry_record_bytes(summary->size.slopes, summary->size.actuators)) != RING_OK)
        return false;
    summary->earlier = summary->record;
    summary->record = room;
    return true;
}

bool frame_summary_take(struct frame_summary *summary, const struct monitor *monitor)
{
    const struct system *system = &monitor->system;
    if (summary->attached_ns != monitor->attached_ns && !allocate(summary, monitor))
        return false;
    memset(summary->marks, MARK_NONE, summary->size.actuators);
    double squares[MAX_SENSORS] = {0};
    int taken = 0;
    bool follows = false;
    for (uint64_t end = ring_count(monitor->records), at = end - LESSER(end, FRAMES); at < end;
         at++) {
        bool whole = read_record(summary, monitor->records, at);
        for (int i = 0; whole && i < system->layout.sensor_count; i++)
            squares[i] += mean_square(&system->layout.sensors[i], summary->record->values);
        if (whole && summary->record->clipped)
            marks_add_clipped(summary, system, follows);
        taken += follows = whole;
    }
    for (int i = 0; taken && i < system->layout.sensor_count; i++)
        summary->residuals[i] = sqrt(squares[i] / taken);
    marks_add_disabled(summary, monitor->status);
    draw_arrows(summary, system);
    return taken;
}

static float raw_pixel(const struct frame_summary *summary, int x, int y)
{
    enum pixel_format format = summary->pixels->format;
    size_t index = (size_t)y * summary->size.width + x;
    float value;
    pixels_to_float(&value, summary->pixels->pixels + index * pixel_bytes(format), format, 1);
    return value;
}

static void measure_light(struct frame_summary *summary, const struct system *system, int index,
                          float *light)
{
    const struct layout_sensor *sensor = &system->layout.sensors[index];
    struct box area = sensor->area;
    size_t count = (size_t)area.width * area.height;
    const char *name = sensor->name;
    const float *dark = system_keep_array(&summary->sensors[index].dark,
                                          system_value(system, "sensor", name, "dark"), count),
                *flat =
                    system_keep_array(&summary->sensors[index].flat_field,
                                      system_value(system, "sensor", name, "flat_field"), count),
                *bad = system_keep_array(&summary->sensors[index].bad_pixels,
                                         system_value(system, "sensor", name, "bad_pixels"), count);
    float threshold = json_number_value(system_value(system, "sensor", name, "threshold"));
    for (const struct box *box = sensor->boxes; box < sensor->boxes + sensor->box_count; box++) {
        float sum = 0;
        for (int y = box->y; y < box->y + box->height; y++)
            for (int x = box->x, at = y * area.width + x; x < box->x + box->width; x++, at++) {
                float value = raw_pixel(summary, area.x + x, area.y + y) - (dark ? dark[at] : 0);
                value = value * (flat ? flat[at] : 1) - threshold;
                sum += value > 0 && !(bad && bad[at]) ? value : 0;
            }
        *light++ = sum;
    }
}

void frame_summary_take_pixels(struct frame_summary *summary, const struct monitor *monitor)
{
    free(summary->pixels);
    summary->pixels = NULL;
    for (int i = 0; i < TRIES && !summary->pixels; i++)
        summary->pixels = telemetry_copy_pixels(monitor->pixels, ring_count(monitor->pixels) - 1);
    float *light = summary->light;
    for (int i = 0; summary->pixels && i < monitor->system.layout.sensor_count; i++) {
        measure_light(summary, &monitor->system, i, light);
        light += monitor->system.layout.sensors[i].box_count;
    }
}
