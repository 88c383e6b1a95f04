#include "rtc/parameters/joining.h"

#include "base/core/log.h"
#include "rtc/parameters/boxes.h"
#include "rtc/parameters/sensors.h"

#include <stdlib.h>
#include <string.h>

static bool is_joined(enum array_role role)
{
    return role_has_side(role, SIDE_WIDTH) || role == ROLE_REFERENCE || role == ROLE_FLAT ||
           role == ROLE_PARK;
}

bool joining_depends(enum array_role role, enum array_role source)
{
    if (source == ROLE_BOXES)
        return is_joined(role) && role_owner(role) == CONFIG_SENSOR;
    return (role == source && is_joined(role)) || (role == ROLE_PARK && source == ROLE_FLAT) ||
           (role == ROLE_REFERENCE && source == ROLE_SLOPE_OFFSETS);
}

static int device_count(const struct setup *setup, enum array_role role)
{
    return config_device_count(setup->config, role_owner(role));
}

static bool has_part(const struct setup *setup, enum array_role role)
{
    for (int device = 0; device < device_count(setup, role); device++)
        if (setup->parts[role][device].values)
            return true;
    return false;
}

/* What a pixel has where its sensor has no such array. */
static float neutral(enum array_role role)
{
    return role == ROLE_FLAT_FIELD || role == ROLE_WEIGHTS ? 1 : 0;
}

/* Writes an area of a sensor's array into the joined one. Returns whether that changed it. */
static bool paste(struct setup *setup, struct slot slot, struct box area)
{
    const struct geometry *geometry = &setup->geometry;
    struct box camera = geometry->cameras[geometry->sensors[slot.device].camera];
    const float *part = setup->parts[slot.role][slot.device].values;
    bool changed = false;
    for (size_t y = area.y; y < (size_t)area.y + area.height; y++) {
        float *row = setup->arrays[slot.role].values + (camera.y + y) * geometry->width + camera.x;
        for (int x = area.x; x < area.x + area.width; x++) {
            float value = part ? part[y * camera.width + x] : neutral(slot.role);
            changed |= row[x] != value;
            row[x] = value;
        }
    }
    return changed;
}

static bool paste_boxes(struct setup *setup, struct slot slot)
{
    struct error unused;
    struct config_name name = slot_key(setup->config, slot);
    if (!sensors_check_key(setup, config_find(setup->config, name.text, &unused), &unused))
        return false;
    const struct array *table = &setup->parts[ROLE_BOXES][slot.device];
    bool changed = false;
    for (int row = 0; row < boxes_count(table); row++)
        changed |= paste(setup, slot, boxes_row(table, row));
    return changed;
}

/* Calibration replaces the sensors' files one by one, so only the INI file's must agree. */
static bool object_to_overlap(const struct setup *setup, struct slot slot, struct error *error)
{
    struct config_name key = slot_key(setup->config, slot);
    error_input(error,
                "%s differs from a later sensor's at pixels that both use; give them the same "
                "file, or boxes that do not overlap",
                key.text);
    if (!setup->running && config_written(setup->config, key.text))
        return false;
    log_warning("%s. Until then the later one's counts", error->text);
    return true;
}

static bool join_pixels(struct setup *setup, enum array_role role, struct error *error)
{
    const struct geometry *geometry = &setup->geometry;
    int count = device_count(setup, role);
    for (size_t i = 0; i < array_count(&setup->arrays[role]); i++)
        setup->arrays[role].values[i] = neutral(role);
    for (struct slot slot = {role, 0}; slot.device < count; slot.device++) {
        struct box camera = geometry->cameras[geometry->sensors[slot.device].camera];
        if (setup->parts[role][slot.device].values)
            paste(setup, slot, (struct box){0, 0, camera.width, camera.height});
    }
    for (struct slot slot = {role, 0}; count > 1 && slot.device < count; slot.device++)
        paste_boxes(setup, slot);
    /* What changes in a second round was overwritten by a later sensor, and will be again. */
    bool agree = true;
    for (struct slot slot = {role, 0}; count > 1 && slot.device < count; slot.device++) {
        bool changed = paste_boxes(setup, slot);
        if (changed && agree && !object_to_overlap(setup, slot, error))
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

static void join_vector(struct setup *setup, enum array_role role)
{
    float *joined = setup->arrays[role].values;
    for (int device = 0; device < device_count(setup, role); device++) {
        const struct array *part = &setup->parts[role][device];
        if (role == ROLE_REFERENCE) {
            float *slopes = joined + setup->geometry.sensors[device].first_slope;
            add_to(slopes, part);
            add_to(slopes, &setup->parts[ROLE_SLOPE_OFFSETS][device]);
        } else {
            add_to(joined + setup->geometry.mirrors[device].first,
                   part->values ? part : &setup->parts[ROLE_FLAT][device]);
        }
    }
}

bool joining_make(struct setup *setup, enum array_role role, struct error *error)
{
    if (!is_joined(role) ||
        !(has_part(setup, role) || (role == ROLE_REFERENCE && has_part(setup, ROLE_SLOPE_OFFSETS))))
        return true;
    const struct geometry *geometry = &setup->geometry;
    bool of_pixels = role_has_side(role, SIDE_WIDTH);
    struct array *joined = &setup->arrays[role];
    *joined = of_pixels ? (struct array){.rank = 2, .shape = {geometry->height, geometry->width}}
                        : (struct array){.rank = 1,
                                         .shape = {role == ROLE_REFERENCE ? geometry->slopes
                                                                          : geometry->actuators}};
    joined->values = calloc(array_count(joined), sizeof(float));
    if (!joined->values)
        return error_no_memory(error);
    if (!of_pixels)
        join_vector(setup, role);
    return !of_pixels || join_pixels(setup, role, error);
}

bool joining_boxes(struct setup *setup, struct error *error)
{
    const struct geometry *geometry = &setup->geometry;
    int sensors = device_count(setup, ROLE_BOXES), count = 0;
    for (int sensor = 0; sensor < sensors; sensor++)
        count += geometry->sensors[sensor].layout.box_count;
    struct box *box = setup->boxes = calloc(GREATER(count, 1), sizeof *box);
    if (!box)
        return error_no_memory(error);
    for (int sensor = 0; sensor < sensors; sensor++) {
        const struct sensor_span *span = &geometry->sensors[sensor];
        for (int row = 0; row < span->layout.box_count; row++, box++) {
            *box = boxes_row(&setup->parts[ROLE_BOXES][sensor], row);
            box->x += geometry->cameras[span->camera].x;
            box->y += geometry->cameras[span->camera].y;
        }
    }
    return true;
}
