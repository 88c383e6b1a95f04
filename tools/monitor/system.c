#include "tools/monitor/system.h"

#include "base/core/hash.h"
#include "base/files/array_file.h"
#include "base/files/array_name.h"
#include "base/layout/geometry.h"

#include <stdlib.h>
#include <sys/stat.h>

#define CHANGING "the service's geometry is changing"

const int system_pupil_signs[PYRAMID_PUPILS][2] = {{-1, -1}, {1, -1}, {-1, 1}, {1, 1}};

static int whole(const json_t *object, const char *name)
{
    return (int)json_member_number(object, name);
}

static int item(const json_t *list, size_t index)
{
    return (int)json_number_value(json_array_get(list, index));
}

struct box system_camera_area(const json_t *camera)
{
    return (struct box){whole(camera, "x"), whole(camera, "y"), whole(camera, "width"),
                        whole(camera, "height")};
}

static bool read_boxes(struct system_sensor *sensor, const json_t *list, struct error *error)
{
    if (json_array_size(list) != (size_t)sensor->box_count)
        return error_runtime(error, CHANGING);
    if (!(sensor->boxes = calloc(sensor->box_count + 1, sizeof *sensor->boxes)))
        return error_no_memory(error);
    size_t i;
    const json_t *row;
    json_array_foreach (list, i, row)
        sensor->boxes[i] = (struct box){item(row, 0), item(row, 1), item(row, 2), item(row, 3)};
    return true;
}

static bool read_sensor(struct system_sensor *sensor, const json_t *about, const json_t *cameras,
                        const json_t *geometry, struct error *error)
{
    int method = geometry_find_method(json_member_text(about, "method"));
    *sensor = (struct system_sensor){.name = json_member_text(about, "name"),
                                     .camera = json_member_text(about, "camera"),
                                     .method = GREATER(method, 0),
                                     .box_count = whole(about, "boxes"),
                                     .first_slope = whole(about, "first_slope"),
                                     .slopes = whole(about, "slopes")};
    size_t i;
    const json_t *camera;
    json_array_foreach (cameras, i, camera)
        if (strcmp(json_member_text(camera, "name"), sensor->camera) == 0)
            sensor->area = system_camera_area(camera);
    return read_boxes(sensor, json_object_get(geometry, "boxes"), error);
}

static bool read_map(struct system_mirror *mirror, const json_t *map, struct error *error)
{
    mirror->rows = (int)json_array_size(map);
    mirror->columns = (int)json_array_size(json_array_get(map, 0));
    if (!(mirror->occupants = calloc(mirror->rows * mirror->columns + 1, sizeof(int))))
        return error_no_memory(error);
    for (int cell = 0; cell < mirror->rows * mirror->columns; cell++) {
        int actuator = item(json_array_get(map, cell / mirror->columns), cell % mirror->columns);
        bool occupied = actuator >= 0 && actuator < mirror->actuators;
        mirror->occupants[cell] = occupied ? actuator : -1;
        if (occupied)
            mirror->cells[actuator] = cell;
    }
    return true;
}

static bool read_mirror(struct system_mirror *mirror, const json_t *about, const json_t *geometry,
                        struct error *error)
{
    *mirror = (struct system_mirror){.name = json_member_text(about, "name"),
                                     .first_actuator = whole(about, "first_actuator"),
                                     .actuators = whole(about, "actuators"),
                                     .min = json_member_number(about, "min"),
                                     .max = json_member_number(about, "max")};
    if (!(mirror->cells = calloc(mirror->actuators + 1, sizeof *mirror->cells)))
        return error_no_memory(error);
    const json_t *map = json_object_get(geometry, "map");
    if (json_is_array(map))
        return read_map(mirror, map, error);
    if (mirror->actuators)
        layout_guess(mirror);
    return true;
}

static const json_t *entry(const json_t *reply, const char *list, int index)
{
    return json_array_get(json_object_get(reply, list), index);
}

bool system_read(struct system *system, json_t *status, const json_t *geometry, struct error *error)
{
    system->status = json_incref(status);
    for (int i = 0; i < MAX_SENSORS && entry(status, "sensors", i); i++)
        if (!read_sensor(&system->sensors[system->sensor_count++], entry(status, "sensors", i),
                         json_object_get(status, "cameras"), entry(geometry, "sensors", i), error))
            return false;
    for (int i = 0; i < MAX_MIRRORS && entry(status, "mirrors", i); i++)
        if (!read_mirror(&system->mirrors[system->mirror_count++], entry(status, "mirrors", i),
                         entry(geometry, "mirrors", i), error))
            return false;
    return true;
}

void system_free(struct system *system)
{
    for (int i = 0; i < system->sensor_count; i++)
        free(system->sensors[i].boxes);
    for (int i = 0; i < system->mirror_count; i++) {
        free(system->mirrors[i].cells);
        free(system->mirrors[i].occupants);
    }
    json_decref(system->status);
    json_decref(system->keys);
    *system = (struct system){0};
}

json_t *system_index_keys(const json_t *reply)
{
    json_t *keys = json_object(), *key;
    size_t i;
    json_array_foreach (json_object_get(reply, "keys"), i, key)
        json_object_set(keys, json_member_text(key, "key"), key);
    return keys;
}

json_t *system_value(const struct system *system, const char *section, const char *device,
                     const char *key)
{
    char name[256];
    snprintf(name, sizeof name, "%s.%s%s%s", section, device, *device ? "." : "", key);
    return json_object_get(json_object_get(system->keys, name), "value");
}

uint64_t system_file_stamp(const json_t *value)
{
    struct stat about;
    const char *path = json_string_value(value);
    if (!path || stat(array_name_split(path).file, &about) != 0 || !S_ISREG(about.st_mode))
        return 0;
    char facts[128];
    snprintf(facts, sizeof facts, "%ju %ju %jd %jd.%ld", (uintmax_t)about.st_dev,
             (uintmax_t)about.st_ino, (intmax_t)about.st_size, (intmax_t)about.st_mtim.tv_sec,
             about.st_mtim.tv_nsec);
    return hash_text(hash_text(HASH_START, path), facts) | 1;
}

const float *system_keep_array(struct kept_array *kept, const json_t *value, size_t count)
{
    uint64_t stamp = system_file_stamp(value);
    if (stamp != kept->stamp) {
        array_free(&kept->array);
        if (stamp &&
            (!array_read(&kept->array, json_string_value(value), count, &(struct error){0}) ||
             array_count(&kept->array) != count))
            array_free(&kept->array);
    }
    kept->stamp = stamp;
    return kept->array.values;
}
