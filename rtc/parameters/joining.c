#include "rtc/parameters/joining.h"

#include "base/core/log.h"
#include "rtc/parameters/boxes.h"
#include "rtc/parameters/sensors.h"

#include <stdlib.h>
#include <string.h>

static bool is_joined(enum parameter_kind kind)
{
    return parameter_has_side(kind, SIDE_WIDTH) || kind == PARAMETER_REFERENCE ||
           kind == PARAMETER_FLAT || kind == PARAMETER_PARK;
}

bool joining_depends(enum parameter_kind kind, enum parameter_kind source)
{
    if (source == PARAMETER_BOXES)
        return is_joined(kind) && parameter_owner(kind) == CONFIG_SENSOR;
    return (kind == source && is_joined(kind)) ||
           (kind == PARAMETER_PARK && source == PARAMETER_FLAT) ||
           (kind == PARAMETER_REFERENCE &&
            (source == PARAMETER_SLOPE_OFFSETS || source == PARAMETER_OPTICAL_GAINS));
}

static int device_count(const struct setup *setup, enum parameter_kind kind)
{
    return config_device_count(setup->config, parameter_owner(kind));
}

static bool has_part(const struct setup *setup, enum parameter_kind kind)
{
    for (int device = 0; device < device_count(setup, kind); device++)
        if (setup->parts[kind][device].values)
            return true;
    return false;
}

/* What a pixel has where its sensor has no such array. */
static float neutral(enum parameter_kind kind)
{
    return kind == PARAMETER_FLAT_FIELD || kind == PARAMETER_WEIGHTS ? 1 : 0;
}

/* Writes an area of a sensor's array into the joined one. Returns whether that changed it. */
static bool paste(struct setup *setup, struct parameter_id id, struct box area)
{
    const struct geometry *geometry = &setup->geometry;
    struct box camera = geometry->cameras[geometry->sensors[id.device].camera];
    const float *part = setup->parts[id.kind][id.device].values;
    bool changed = false;
    for (size_t y = area.y; y < (size_t)area.y + area.height; y++) {
        float *row = setup->arrays[id.kind].values + (camera.y + y) * geometry->width + camera.x;
        for (int x = area.x; x < area.x + area.width; x++) {
            float value = part ? part[y * camera.width + x] : neutral(id.kind);
            changed |= row[x] != value;
            row[x] = value;
        }
    }
    return changed;
}

static bool paste_boxes(struct setup *setup, struct parameter_id id)
{
    struct error unused;
    struct config_name name = parameter_key(setup->config, id);
    if (!sensors_check_key(setup, config_find(setup->config, name.text, &unused), &unused))
        return false;
    const struct array *table = &setup->parts[PARAMETER_BOXES][id.device];
    bool changed = false;
    for (int row = 0; row < boxes_count(table); row++)
        changed |= paste(setup, id, boxes_row(table, row));
    return changed;
}

/* Calibration replaces the sensors' files one by one, so only the INI file's must agree. */
static bool object_to_overlap(const struct setup *setup, struct parameter_id id,
                              struct error *error)
{
    struct config_name key = parameter_key(setup->config, id);
    error_input(error,
                "%s differs from a later sensor's at pixels that both use; give them the same "
                "file, or boxes that do not overlap",
                key.text);
    if (!setup->running && config_written(setup->config, key.text))
        return false;
    log_warning("%s. Until then the later one's counts", error->text);
    return true;
}

static bool join_pixels(struct setup *setup, enum parameter_kind kind, struct error *error)
{
    const struct geometry *geometry = &setup->geometry;
    int count = device_count(setup, kind);
    for (size_t i = 0; i < array_count(&setup->arrays[kind]); i++)
        setup->arrays[kind].values[i] = neutral(kind);
    for (struct parameter_id id = {kind, 0}; id.device < count; id.device++) {
        struct box camera = geometry->cameras[geometry->sensors[id.device].camera];
        if (setup->parts[kind][id.device].values)
            paste(setup, id, (struct box){0, 0, camera.width, camera.height});
    }
    for (struct parameter_id id = {kind, 0}; count > 1 && id.device < count; id.device++)
        paste_boxes(setup, id);
    /* What changes in a second round was overwritten by a later sensor, and will be again. */
    bool agree = true;
    for (struct parameter_id id = {kind, 0}; count > 1 && id.device < count; id.device++) {
        bool changed = paste_boxes(setup, id);
        if (changed && agree && !object_to_overlap(setup, id, error))
            return false;
        agree &= !changed;
    }
    return true;
}

static void add_to(float *sum, const struct array *part)
{
    for (size_t i = 0; part->values && i < array_count(part); i++)
        sum[i] += part->values[i];
}

static void join_vector(struct setup *setup, enum parameter_kind kind)
{
    float *joined = setup->arrays[kind].values;
    for (int device = 0; device < device_count(setup, kind); device++) {
        const struct array *part = &setup->parts[kind][device];
        if (kind == PARAMETER_REFERENCE) {
            float *slopes = joined + setup->geometry.sensors[device].first_slope;
            add_to(slopes, part);
            add_to(slopes, &setup->parts[PARAMETER_SLOPE_OFFSETS][device]);
        } else {
            add_to(joined + setup->geometry.mirrors[device].first,
                   part->values ? part : &setup->parts[PARAMETER_FLAT][device]);
        }
    }
}

bool joining_make(struct setup *setup, enum parameter_kind kind, struct error *error)
{
    if (!is_joined(kind) || !(has_part(setup, kind) || (kind == PARAMETER_REFERENCE &&
                                                        has_part(setup, PARAMETER_SLOPE_OFFSETS))))
        return true;
    const struct geometry *geometry = &setup->geometry;
    bool of_pixels = parameter_has_side(kind, SIDE_WIDTH);
    struct array *joined = &setup->arrays[kind];
    *joined = of_pixels
                  ? (struct array){.rank = 2, .shape = {geometry->height, geometry->width}}
                  : (struct array){.rank = 1,
                                   .shape = {kind == PARAMETER_REFERENCE ? geometry->slopes
                                                                         : geometry->actuators}};
    joined->values = calloc(array_count(joined), sizeof(float));
    if (!joined->values)
        return error_no_memory(error);
    if (!of_pixels)
        join_vector(setup, kind);
    return !of_pixels || join_pixels(setup, kind, error);
}

bool joining_boxes(struct setup *setup, struct error *error)
{
    const struct geometry *geometry = &setup->geometry;
    int sensors = device_count(setup, PARAMETER_BOXES), count = 0;
    for (int sensor = 0; sensor < sensors; sensor++)
        count += geometry->sensors[sensor].layout.box_count;
    struct box *box = setup->boxes = calloc(GREATER(count, 1), sizeof *box);
    if (!box)
        return error_no_memory(error);
    for (int sensor = 0; sensor < sensors; sensor++) {
        const struct sensor_span *span = &geometry->sensors[sensor];
        for (int row = 0; row < span->layout.box_count; row++, box++) {
            *box = boxes_row(&setup->parts[PARAMETER_BOXES][sensor], row);
            box->x += geometry->cameras[span->camera].x;
            box->y += geometry->cameras[span->camera].y;
        }
    }
    return true;
}
