/* What the page draws: an update for each picture, and the set-up whenever that has changed. */
#include "tools/web/web.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SCIENCE_NS (250 * NS_PER_MS)
#define MOST_PARTS 6
#define PART_ALIGNMENT 4

/* An update is a u32, a JSON object of that many bytes, and the arrays that it lists. */
struct update {
    json_t *head, *parts;
    struct {
        const void *values;
        size_t offset, bytes;
    } arrays[MOST_PARTS];
    size_t array_count, array_bytes;
};

static void put(struct update *update, const char *name, json_t *value)
{
    json_object_set_new(update->head, name, value);
}

static void put_array(struct update *update, const char *name, enum pixel_format format,
                      const void *values, size_t count)
{
    static const char *const types[] = {
        [PIXEL_U8] = "u8", [PIXEL_U16] = "u16", [PIXEL_F32] = "f32", [PIXEL_I16] = "i16"};
    json_object_set_new(update->parts, name,
                        json_pack("{sssIsI}", "type", types[format], "offset",
                                  (json_int_t)update->array_bytes, "count", (json_int_t)count));
    size_t index = update->array_count++;
    update->arrays[index].values = values;
    update->arrays[index].offset = update->array_bytes;
    update->arrays[index].bytes = count * pixel_bytes(format);
    update->array_bytes += ROUND_UP(count * pixel_bytes(format), PART_ALIGNMENT);
}

static char *pack(const struct update *update, size_t *bytes)
{
    char *head = json_dumps(update->head, JSON_COMPACT | JSON_REAL_PRECISION(15)); /* Unix times */
    uint32_t length = head ? ROUND_UP(strlen(head), PART_ALIGNMENT) : 0;
    *bytes = sizeof length + length + update->array_bytes;
    char *packed = head ? calloc(*bytes + 1, 1) : NULL;
    if (packed) {
        char *text = mempcpy(packed, &length, sizeof length);
        sprintf(text, "%-*s", (int)length, head);
        for (size_t i = 0; i < update->array_count; i++)
            memcpy(text + length + update->arrays[i].offset, update->arrays[i].values,
                   update->arrays[i].bytes);
    }
    free(head);
    return packed;
}

static json_t *describe_latency(const struct timing *timing)
{
    json_t *edges = json_array(), *counts = json_array();
    int first, end;
    timing_range(timing, &first, &end);
    for (int bin = first; bin <= end; bin++)
        json_array_append_new(edges, json_real(timing_edge_us(bin)));
    for (int bin = first; bin < end; bin++)
        json_array_append_new(counts, json_integer((json_int_t)timing->counts[bin]));
    return json_pack("{soso}", "edges_us", edges, "counts", counts);
}

static void put_frame(struct update *update, struct frame_summary *summary,
                      const struct monitor *monitor, const struct timing *timing)
{
    json_t *residuals = json_array();
    for (int i = 0; i < monitor->system.layout.sensor_count; i++)
        json_array_append_new(residuals, json_from_number(summary->residuals[i]));
    put(update, "frame",
        json_pack("{sI sf sb so}", "number", (json_int_t)summary->record->frame, "age_s",
                  timing->age_s, "stale", timing->stale, "residuals", residuals));
    if (timing->stale)
        return;
    struct ring_geometry size = summary->size;
    put(update, "rate_hz", json_real(timing->rate_hz));
    put(update, "latency", describe_latency(timing));
    put_array(update, "arrows", PIXEL_F32, summary->arrows, 2 * summary->point_count);
    put_array(update, "command", PIXEL_F32, summary->record->values + size.slopes, size.actuators);
    put_array(update, "marks", PIXEL_U8, summary->marks, size.actuators);
    frame_summary_take_pixels(summary, monitor);
    if (!summary->pixels)
        return;
    put_array(update, "light", PIXEL_F32, summary->light, summary->box_count);
    put_array(update, "pixels", summary->pixels->format, summary->pixels->pixels,
              (size_t)size.width * size.height);
}

static void fetch_science(struct science *science, const struct monitor *monitor)
{
    json_decref(science->size);
    free(science->pixels);
    *science = (struct science){monitor->attached_ns, clock_now_ns() + SCIENCE_NS, NULL, NULL, 0};
    json_t *reply = client_command(monitor->client, "science_image", &(struct error){0});
    const json_t *pixels = json_object_get(reply, "pixels");
    science->count = json_array_size(pixels);
    science->pixels = science->count ? malloc(science->count * sizeof(float)) : NULL;
    for (size_t i = 0; science->pixels && i < science->count; i++)
        science->pixels[i] = (float)(json_number_value(json_array_get(pixels, i)) / 1e6);
    if (science->pixels)
        science->size = json_pack("{sOsOsf}", "width", json_object_get(reply, "width"), "height",
                                  json_object_get(reply, "height"), "pixel_mas",
                                  1000 * json_member_number(reply, "pixel_arcsec"));
    json_decref(reply);
}

static void put_science(struct update *update, struct science *science,
                        const struct monitor *monitor)
{
    if (!json_object_get(json_object_get(monitor->status, "readings"), "strehl"))
        return;
    if (science->attached_ns != monitor->attached_ns || clock_now_ns() >= science->due_ns)
        fetch_science(science, monitor);
    if (!science->size)
        return;
    put(update, "science", json_incref(science->size));
    put_array(update, "science", PIXEL_F32, science->pixels, science->count);
}

/* Its first part changes with the geometry, and its second with any key. */
static json_t *setup_version(const struct monitor *monitor)
{
    return json_sprintf("%" PRId64 "/%u", monitor->attached_ns, monitor->key_changes);
}

static void put_service(struct update *update, struct web *web)
{
    struct monitor *monitor = &web->frames.monitor;
    struct error error;
    if (atomic_exchange(&web->changed, false))
        monitor_expire(monitor);
    if (!monitor_refresh(monitor, &error)) {
        put(update, "message", json_from_text(error.text));
        return;
    }
    put(update, "status", json_incref(monitor->status));
    put(update, "setup", setup_version(monitor));
    timing_update(&web->frames.timing, monitor);
    if (frame_summary_take(&web->frames.summary, monitor))
        put_frame(update, &web->frames.summary, monitor, &web->frames.timing);
    if (!web->frames.timing.stale)
        put_science(update, &web->frames.science, monitor);
}

bool web_update(struct web *web, struct exchange *exchange)
{
    unsigned job_changes = 0;
    for (int group = 0; group < GROUPS; group++)
        job_changes += web->jobs[group].changes;
    struct update update = {.parts = json_object()};
    update.head = json_pack("{sb sI sO}", "authorised", true, "jobs", (json_int_t)job_changes,
                            "parts", update.parts);
    size_t bytes;
    pthread_mutex_lock(&web->frames.lock);
    put_service(&update, web);
    char *packed = pack(&update, &bytes);
    json_decref(update.head);
    pthread_mutex_unlock(&web->frames.lock);
    json_decref(update.parts);
    bool queued = packed ? http_send(exchange, "application/octet-stream", packed, bytes)
                         : http_refuse(exchange, HTTP_CONFLICT, "out of memory");
    free(packed);
    return queued;
}

static json_t *describe_box(struct box box, struct box within)
{
    return json_pack("[iiii]", within.x + box.x, within.y + box.y, box.width, box.height);
}

static json_t *describe_cameras(const struct system *system)
{
    json_t *cameras = json_array(), *camera;
    size_t i;
    json_array_foreach (json_object_get(system->status, "cameras"), i, camera) {
        json_t *level =
            system_value(system, "camera", json_member_text(camera, "name"), "saturation");
        json_array_append_new(cameras,
                              json_pack("{so so?}", "area",
                                        describe_box(layout_camera_area(camera), (struct box){0}),
                                        "saturation", json_copy(level)));
    }
    return cameras;
}

static json_t *describe_sensor(const struct layout_sensor *sensor)
{
    json_t *boxes = json_array();
    for (int i = 0; i < sensor->box_count; i++)
        json_array_append_new(boxes, describe_box(sensor->boxes[i], sensor->area));
    return json_pack("{ss ss si so}", "name", sensor->name, "unit", system_slope_unit(sensor),
                     "pupils", sensor_is_pyramid(sensor->method) ? PYRAMID_PUPILS : 1, "boxes",
                     boxes);
}

static json_t *describe_mirror(const struct layout_mirror *mirror)
{
    json_t *cells = json_array();
    for (int i = 0; i < mirror->actuators; i++)
        json_array_append_new(cells, json_integer(mirror->cells[i]));
    return json_pack("{ss si si si sb so}", "name", mirror->name, "first_actuator",
                     mirror->first_actuator, "rows", mirror->rows, "columns", mirror->columns,
                     "guessed", mirror->guessed, "cells", cells);
}

/* It shares nothing with the monitor, which another thread may refresh while it is sent. */
static json_t *describe_setup(const struct monitor *monitor, const json_t *tasks)
{
    const struct system *system = &monitor->system;
    json_t *sensors = json_array(), *mirrors = json_array();
    for (int i = 0; i < system->layout.sensor_count; i++)
        json_array_append_new(sensors, describe_sensor(&system->layout.sensors[i]));
    for (int i = 0; i < system->layout.mirror_count; i++)
        if (system->layout.mirrors[i].actuators)
            json_array_append_new(mirrors, describe_mirror(&system->layout.mirrors[i]));
    return json_pack("{so so so so so so}", "version", setup_version(monitor), "keys",
                     json_deep_copy(system->keys), "cameras", describe_cameras(system), "sensors",
                     sensors, "mirrors", mirrors, "tasks", json_deep_copy(tasks));
}

bool web_setup(struct web *web, struct exchange *exchange)
{
    struct error error = {ERROR_RUNTIME, "out of memory"};
    struct monitor *monitor = &web->frames.monitor;
    pthread_mutex_lock(&web->frames.lock);
    json_t *setup = monitor_refresh(monitor, &error) ? describe_setup(monitor, web->tasks) : NULL;
    pthread_mutex_unlock(&web->frames.lock);
    return http_send_json(exchange, setup, &error);
}

bool web_spectra(struct web *web, struct exchange *exchange)
{
    long mode = strtol(http_query(exchange, "mode"), NULL, 10);
    struct error error = {ERROR_RUNTIME, "out of memory"};
    struct monitor *monitor = &web->spectra.monitor;
    json_t *spectra = NULL;
    pthread_mutex_lock(&web->spectra.lock);
    if (monitor_refresh(monitor, &error)) {
        projection_update(&web->spectra.projection, monitor);
        spectra = spectra_describe(&web->spectra.projection, monitor, mode);
    }
    pthread_mutex_unlock(&web->spectra.lock);
    return http_send_json(exchange, spectra, &error);
}
