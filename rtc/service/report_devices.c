/* The cameras, sensors and mirrors, as lists. */
#include "base/layout/actuator_map.h"
#include "rtc/parameters/boxes.h"
#include "rtc/service/report.h"

#include <stdlib.h>

static json_t *describe_camera(const struct setup *setup, int camera)
{
    const char *section = config_section(setup->config, CONFIG_CAMERA, camera);
    struct box place = setup->geometry.cameras[camera];
    return json_pack("{sosisisisi}", "driver",
                     json_from_text(config_text(setup->config, CONFIG_KEY(section, "driver"))), "x",
                     place.x, "y", place.y, "width", place.width, "height", place.height);
}

static json_t *describe_sensor(const struct setup *setup, int sensor)
{
    const struct sensor_span *span = &setup->geometry.sensors[sensor];
    return json_pack("{sssssssisisiss}", "type", geometry_type_name(span->layout.method), "method",
                     geometry_method_name(span->layout.method), "camera",
                     config_device_name(setup->config, CONFIG_CAMERA, span->camera), "boxes",
                     span->layout.box_count, "first_slope", span->first_slope, "slopes",
                     span->slopes, "geometry", span->hash.text);
}

static json_t *describe_mirror(const struct setup *setup, int mirror)
{
    const struct config *config = setup->config;
    const char *section = config_section(config, CONFIG_MIRROR, mirror);
    struct guard_span span = setup->geometry.mirrors[mirror];
    return json_pack("{sosisisfsfsosb}", "driver",
                     json_from_text(config_text(config, CONFIG_KEY(section, "driver"))),
                     "first_actuator", span.first, "actuators", span.actuators, "min",
                     config_number(config, CONFIG_KEY(section, "min")), "max",
                     config_number(config, CONFIG_KEY(section, "max")), "offload_to",
                     json_from_text(config_text(config, CONFIG_KEY(section, "offload_to"))),
                     "mount", guard_is_mount(&setup->geometry.limits, mirror));
}

static json_t *list_devices(const struct setup *setup, enum config_kind kind,
                            json_t *(*describe)(const struct setup *setup, int device))
{
    json_t *list = json_array();
    for (int device = 0; device < config_device_count(setup->config, kind); device++) {
        json_t *entry = json_pack("{ss}", "name", config_device_name(setup->config, kind, device));
        json_object_update_new(entry, describe(setup, device));
        json_array_append_new(list, entry);
    }
    return list;
}

json_t *report_devices(const struct setup *setup)
{
    return json_pack("{sssososo}", "geometry", setup->geometry.hash.text, "cameras",
                     list_devices(setup, CONFIG_CAMERA, describe_camera), "sensors",
                     list_devices(setup, CONFIG_SENSOR, describe_sensor), "mirrors",
                     list_devices(setup, CONFIG_MIRROR, describe_mirror));
}

static json_t *draw_sensor(const struct setup *setup, int sensor)
{
    const struct array *table = &setup->parts[PARAMETER_BOXES][sensor];
    json_t *entry = describe_sensor(setup, sensor), *boxes = json_array();
    for (int row = 0; row < boxes_count(table); row++) {
        struct box box = boxes_row(table, row);
        json_array_append_new(boxes, json_pack("[iiii]", box.x, box.y, box.width, box.height));
    }
    json_object_set_new(entry, "boxes", boxes);
    return entry;
}

static json_t *draw_map(const struct array *map, int actuators)
{
    int rows = (int)map->shape[map->rank - 2], columns = (int)map->shape[map->rank - 1];
    int *occupants = calloc(array_count(map) + actuators, sizeof *occupants);
    if (!occupants)
        return NULL;
    struct actuator_map places = {rows, columns, actuators, occupants,
                                  occupants + array_count(map)};
    struct error unused; /* the map was checked at start */
    json_t *picture = actuator_map_place(&places, map->values, &unused) ? json_array() : NULL;
    for (int row = 0; picture && row < rows; row++) {
        json_t *line = json_array();
        for (int column = 0; column < columns; column++)
            json_array_append_new(line, json_integer(occupants[row * columns + column]));
        json_array_append_new(picture, line);
    }
    free(occupants);
    return picture;
}

static json_t *draw_mirror(const struct setup *setup, int mirror)
{
    const struct array *map = &setup->parts[PARAMETER_MAP][mirror];
    json_t *entry = describe_mirror(setup, mirror);
    json_object_set_new(entry, "map",
                        map->values ? draw_map(map, setup->geometry.mirrors[mirror].actuators)
                                    : json_null());
    return entry;
}

json_t *report_layout(const struct setup *setup)
{
    json_t *layout = report_devices(setup);
    json_object_update_new(layout, report_geometry(&setup->geometry));
    json_object_set_new(layout, "sensors", list_devices(setup, CONFIG_SENSOR, draw_sensor));
    json_object_set_new(layout, "mirrors", list_devices(setup, CONFIG_MIRROR, draw_mirror));
    return layout;
}
