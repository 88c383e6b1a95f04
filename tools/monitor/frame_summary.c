#include "tools/monitor/frame_summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FRAMES 8 /* that one glance covers */
#define TRIES 3  /* at pixels, whose ring may hold only a few frames */

void glance_free(struct glance *glance)
{
    free(glance->record);
    free(glance->earlier);
    free(glance->arrows);
    free(glance->marks);
    free(glance->pixels);
    free(glance->light);
    for (int i = 0; i < MAX_SENSORS; i++) {
        array_free(&glance->sensors[i].dark.array);
        array_free(&glance->sensors[i].flat_field.array);
        array_free(&glance->sensors[i].bad_pixels.array);
    }
    for (int i = 0; i < MAX_MIRRORS; i++) {
        array_free(&glance->mirrors[i].min.array);
        array_free(&glance->mirrors[i].max.array);
    }
    memset(glance, 0, sizeof *glance);
}

static bool allocate(struct glance *glance, const struct monitor *monitor)
{
    glance_free(glance);
    struct ring_geometry size = glance->size = ring_geometry(monitor->records);
    for (int i = 0; i < monitor->system.sensor_count; i++) {
        glance->point_count += system_points(&monitor->system.sensors[i]);
        glance->box_count += monitor->system.sensors[i].box_count;
    }
    if (!(glance->record = calloc(1, telemetry_record_bytes(size.slopes, size.actuators))) ||
        !(glance->earlier = calloc(1, telemetry_record_bytes(size.slopes, size.actuators))) ||
        !(glance->arrows = calloc(2 * glance->point_count + 1, sizeof *glance->arrows)) ||
        !(glance->marks = calloc(size.actuators + 1, 1)) ||
        !(glance->light = calloc(glance->box_count + 1, sizeof *glance->light)))
        return false;
    glance->attached_ns = monitor->attached_ns;
    return true;
}

static double mean_square(const struct system_sensor *sensor, const float *slopes)
{
    double sum = 0;
    for (int i = sensor->first_slope; i < sensor->first_slope + sensor->slopes; i++)
        sum += (double)slopes[i] * slopes[i];
    return sum / GREATER(sensor->slopes, 1);
}

static float slope_along(const struct system_sensor *sensor, const float *slopes, int point,
                         int axis)
{
    int points = system_points(sensor);
    if (sensor->method != SENSOR_PYRAMID_PIXELS)
        return slopes[sensor->first_slope + axis * points + point];
    float sum = 0;
    for (int pupil = 0; pupil < PYRAMID_PUPILS; pupil++)
        sum +=
            system_pupil_signs[pupil][axis] * slopes[sensor->first_slope + pupil * points + point];
    return sum;
}

static void draw_arrows(struct glance *glance, const struct system *system)
{
    float *arrow = glance->arrows;
    for (int i = 0; i < system->sensor_count; i++)
        for (int point = 0; point < system_points(&system->sensors[i]); point++)
            for (int axis = 0; axis < 2; axis++)
                *arrow++ = slope_along(&system->sensors[i], glance->record->values, point, axis);
}

/* What was `record` becomes `earlier`, unless the copy is torn. */
static bool read_record(struct glance *glance, const struct ring *ring, uint64_t index)
{
    struct telemetry_record *room = glance->earlier;
    if (ring_read(ring, index, room,
                  telemetry_record_bytes(glance->size.slopes, glance->size.actuators)) != RING_OK)
        return false;
    glance->earlier = glance->record;
    glance->record = room;
    return true;
}

bool glance_take(struct glance *glance, const struct monitor *monitor)
{
    const struct system *system = &monitor->system;
    if (glance->attached_ns != monitor->attached_ns && !allocate(glance, monitor))
        return false;
    memset(glance->marks, MARK_NONE, glance->size.actuators);
    double squares[MAX_SENSORS] = {0};
    int taken = 0;
    bool follows = false;
    for (uint64_t end = ring_count(monitor->records), at = end - LESSER(end, FRAMES); at < end;
         at++) {
        bool whole = read_record(glance, monitor->records, at);
        for (int i = 0; whole && i < system->sensor_count; i++)
            squares[i] += mean_square(&system->sensors[i], glance->record->values);
        if (whole && glance->record->clipped)
            marks_add_clipped(glance, system, follows);
        taken += follows = whole;
    }
    for (int i = 0; taken && i < system->sensor_count; i++)
        glance->residuals[i] = sqrt(squares[i] / taken);
    marks_add_disabled(glance, monitor->status);
    draw_arrows(glance, system);
    return taken;
}

static float raw_pixel(const struct glance *glance, int x, int y)
{
    enum pixel_format format = glance->pixels->format;
    size_t index = (size_t)y * glance->size.width + x;
    float value;
    pixels_to_float(&value, glance->pixels->pixels + index * pixel_bytes(format), format, 1);
    return value;
}

static void measure_light(struct glance *glance, const struct system *system, int index,
                          float *light)
{
    const struct system_sensor *sensor = &system->sensors[index];
    struct box area = sensor->area;
    size_t count = (size_t)area.width * area.height;
    const char *name = sensor->name;
    const float *dark = system_keep_array(&glance->sensors[index].dark,
                                          system_value(system, "sensor", name, "dark"), count),
                *flat =
                    system_keep_array(&glance->sensors[index].flat_field,
                                      system_value(system, "sensor", name, "flat_field"), count),
                *bad = system_keep_array(&glance->sensors[index].bad_pixels,
                                         system_value(system, "sensor", name, "bad_pixels"), count);
    float threshold = json_number_value(system_value(system, "sensor", name, "threshold"));
    for (const struct box *box = sensor->boxes; box < sensor->boxes + sensor->box_count; box++) {
        float sum = 0;
        for (int y = box->y; y < box->y + box->height; y++)
            for (int x = box->x, at = y * area.width + x; x < box->x + box->width; x++, at++) {
                float value = raw_pixel(glance, area.x + x, area.y + y) - (dark ? dark[at] : 0);
                value = value * (flat ? flat[at] : 1) - threshold;
                sum += value > 0 && !(bad && bad[at]) ? value : 0;
            }
        *light++ = sum;
    }
}

void glance_take_pixels(struct glance *glance, const struct monitor *monitor)
{
    free(glance->pixels);
    glance->pixels = NULL;
    for (int i = 0; i < TRIES && !glance->pixels; i++)
        glance->pixels = telemetry_copy_pixels(monitor->pixels, ring_count(monitor->pixels) - 1);
    float *light = glance->light;
    for (int i = 0; glance->pixels && i < monitor->system.sensor_count; i++) {
        measure_light(glance, &monitor->system, i, light);
        light += monitor->system.sensors[i].box_count;
    }
}
