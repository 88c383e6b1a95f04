#include "tools/monitor/frame_summary.h"

#include "ao/estimate/box_light.h"
#include "ao/estimate/clipping.h"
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

static void mark_clipped(struct frame_summary *summary, const struct system *system, int index,
                         bool has_earlier)
{
    const struct layout_mirror *mirror = &system->layout.mirrors[index];
    const char *name = mirror->name;
    const struct clipping_limits limits = {
        system_keep_array(&summary->mirrors[index].min,
                          system_value(system, "mirror", name, "actuator_min"), mirror->actuators),
        system_keep_array(&summary->mirrors[index].max,
                          system_value(system, "mirror", name, "actuator_max"), mirror->actuators),
        json_number_value(system_value(system, "mirror", name, "max_step")),
        json_number_value(system_value(system, "mirror", name, "max_difference")),
        json_number_value(system_value(system, "mirror", name, "max_sum"))};
    size_t first = summary->size.slopes + mirror->first_actuator;
    clipping_mark(summary->marks + mirror->first_actuator, mirror, &limits,
                  summary->record->values + first,
                  has_earlier ? summary->earlier->values + first : NULL);
}

static void mark_disabled(struct frame_summary *summary, const json_t *status)
{
    size_t i;
    const json_t *actuator;
    json_array_foreach (json_object_get(status, "disabled"), i, actuator)
        if ((size_t)json_integer_value(actuator) < summary->size.actuators)
            summary->marks[json_integer_value(actuator)] = MARK_DISABLED;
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
        for (int i = 0; whole && summary->record->clipped && i < system->layout.mirror_count; i++)
            mark_clipped(summary, system, i, follows);
        taken += follows = whole;
    }
    for (int i = 0; taken && i < system->layout.sensor_count; i++)
        summary->residuals[i] = sqrt(squares[i] / taken);
    mark_disabled(summary, monitor->status);
    draw_arrows(summary, system);
    return taken;
}

static void measure_light(struct frame_summary *summary, const struct system *system, int index,
                          float *light)
{
    const struct layout_sensor *sensor = &system->layout.sensors[index];
    size_t count = (size_t)sensor->area.width * sensor->area.height;
    const char *name = sensor->name;
    const struct pixel_calibration calibration = {
        system_keep_array(&summary->sensors[index].dark,
                          system_value(system, "sensor", name, "dark"), count),
        system_keep_array(&summary->sensors[index].flat_field,
                          system_value(system, "sensor", name, "flat_field"), count),
        system_keep_array(&summary->sensors[index].bad_pixels,
                          system_value(system, "sensor", name, "bad_pixels"), count),
        (float)json_number_value(system_value(system, "sensor", name, "threshold"))};
    box_light_measure(light, sensor, &calibration, summary->pixels->pixels, summary->pixels->format,
                      summary->size.width);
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
