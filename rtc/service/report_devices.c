/* The cameras, sensors and mirrors, as lists. */
#include "rtc/parameters/layout.h"
#include "rtc/service/report.h"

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

static json_t *draw_boxes(const struct layout_sensor *sensor)
{
    json_t *boxes = json_array();
    for (const struct box *box = sensor->boxes; box < sensor->boxes + sensor->box_count; box++)
        json_array_append_new(boxes, json_pack("[iiii]", box->x, box->y, box->width, box->height));
    return boxes;
}

static json_t *draw_map(const struct layout_mirror *mirror)
{
    json_t *picture = mirror->occupants ? json_array() : json_null();
    for (int row = 0; mirror->occupants && row < mirror->rows; row++) {
        json_t *line = json_array();
        for (int column = 0; column < mirror->columns; column++)
            json_array_append_new(line,
                                  json_integer(mirror->occupants[row * mirror->columns + column]));
        json_array_append_new(picture, line);
    }
    return picture;
}

json_t *report_layout(const struct setup *setup)
{
    struct system_layout layout;
    json_t *report =
        setup_layout(&layout, setup, &(struct error){0}) ? report_devices(setup) : NULL;
    json_object_update_new(report, report_geometry(&setup->geometry));
    for (int i = 0; report && i < layout.sensor_count; i++)
        json_object_set_new(json_array_get(json_object_get(report, "sensors"), i), "boxes",
                            draw_boxes(&layout.sensors[i]));
    for (int i = 0; report && i < layout.mirror_count; i++)
        json_object_set_new(json_array_get(json_object_get(report, "mirrors"), i), "map",
                            draw_map(&layout.mirrors[i]));
    layout_free(&layout);
    return report;
}
