#include "tools/layout_json.h"

#include "base/layout/actuator_map.h"
#include "base/layout/geometry.h"

#include <stdlib.h>
#include <string.h>

static int whole(const json_t *object, const char *name)
{
    return (int)json_member_number(object, name);
}

static int item(const json_t *list, size_t index)
{
    return (int)json_number_value(json_array_get(list, index));
}

struct box layout_camera_area(const json_t *camera)
{
    return (struct box){whole(camera, "x"), whole(camera, "y"), whole(camera, "width"),
                        whole(camera, "height")};
}

static bool read_boxes(struct layout_sensor *sensor, const json_t *list, struct error *error)
{
    if (json_array_size(list) != (size_t)sensor->box_count)
        return error_runtime(error, "the service's geometry is changing");
    if (!(sensor->boxes = calloc(sensor->box_count + 1, sizeof *sensor->boxes)))
        return error_no_memory(error);
    size_t i;
    const json_t *row;
    json_array_foreach (list, i, row)
        sensor->boxes[i] = (struct box){item(row, 0), item(row, 1), item(row, 2), item(row, 3)};
    return true;
}

static bool read_sensor(struct layout_sensor *sensor, const json_t *about, const json_t *cameras,
                        const json_t *geometry, struct error *error)
{
    int method = geometry_find_method(json_member_text(about, "method"));
    *sensor = (struct layout_sensor){.name = json_member_text(about, "name"),
                                     .camera = json_member_text(about, "camera"),
                                     .geometry = json_member_text(about, "geometry"),
                                     .method = GREATER(method, 0),
                                     .box_count = whole(about, "boxes"),
                                     .first_slope = whole(about, "first_slope"),
                                     .slopes = whole(about, "slopes")};
    size_t i;
    const json_t *camera;
    json_array_foreach (cameras, i, camera)
        if (strcmp(json_member_text(camera, "name"), sensor->camera) == 0)
            sensor->area = layout_camera_area(camera);
    return read_boxes(sensor, json_object_get(geometry, "boxes"), error);
}

static bool read_map(struct layout_mirror *mirror, const json_t *map, struct error *error)
{
    mirror->rows = (int)json_array_size(map);
    mirror->columns = (int)json_array_size(json_array_get(map, 0));
    if (!(mirror->occupants = calloc(mirror->rows * mirror->columns + 1, sizeof(int))))
        return error_no_memory(error);
    for (int cell = 0; cell < mirror->rows * mirror->columns; cell++) {
        int actuator = item(json_array_get(map, cell / mirror->columns), cell % mirror->columns);
        bool occupied = actuator >= 0 && actuator < mirror->actuators;
        mirror->occupants[cell] = occupied ? actuator : MAP_NONE;
        if (occupied)
            mirror->cells[actuator] = cell;
    }
    return true;
}

static bool read_mirror(struct layout_mirror *mirror, const json_t *about, const json_t *geometry,
                        struct error *error)
{
    *mirror = (struct layout_mirror){.name = json_member_text(about, "name"),
                                     .first_actuator = whole(about, "first_actuator"),
                                     .actuators = whole(about, "actuators"),
                                     .min = json_member_number(about, "min"),
                                     .max = json_member_number(about, "max"),
                                     .mount = json_is_true(json_object_get(about, "mount"))};
    if (!(mirror->cells = calloc(mirror->actuators + 1, sizeof *mirror->cells)))
        return error_no_memory(error);
    const json_t *map = json_object_get(geometry, "map");
    return !json_is_array(map) || read_map(mirror, map, error);
}

static const json_t *entry(const json_t *reply, const char *list, int index)
{
    return json_array_get(json_object_get(reply, list), index);
}

bool layout_from_json(struct system_layout *layout, const json_t *status, const json_t *geometry,
                      struct error *error)
{
    for (int i = 0; i < MAX_SENSORS && entry(status, "sensors", i); i++) {
        if (!read_sensor(&layout->sensors[layout->sensor_count++], entry(status, "sensors", i),
                         json_object_get(status, "cameras"), entry(geometry, "sensors", i), error))
            return false;
        layout->slopes += layout->sensors[i].slopes;
    }
    for (int i = 0; i < MAX_MIRRORS && entry(status, "mirrors", i); i++) {
        if (!read_mirror(&layout->mirrors[layout->mirror_count++], entry(status, "mirrors", i),
                         entry(geometry, "mirrors", i), error))
            return false;
        layout->actuators += layout->mirrors[i].actuators;
    }
    return true;
}
