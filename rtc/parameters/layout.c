#include "rtc/parameters/layout.h"

#include "base/layout/actuator_map.h"
#include "rtc/parameters/boxes.h"

#include <stdlib.h>

static bool lay_sensor(struct layout_sensor *sensor, const struct setup *setup, int index,
                       struct error *error)
{
    const struct sensor_span *span = &setup->geometry.sensors[index];
    *sensor = (struct layout_sensor){
        .name = config_device_name(setup->config, CONFIG_SENSOR, index),
        .camera = config_device_name(setup->config, CONFIG_CAMERA, span->camera),
        .geometry = span->hash.text,
        .method = span->layout.method,
        .area = setup->geometry.cameras[span->camera],
        .boxes = calloc(span->layout.box_count + 1, sizeof *sensor->boxes),
        .box_count = span->layout.box_count,
        .first_slope = span->first_slope,
        .slopes = span->slopes};
    for (int i = 0; sensor->boxes && i < sensor->box_count; i++)
        sensor->boxes[i] = boxes_row(&setup->parts[PARAMETER_BOXES][index], i);
    return sensor->boxes || error_no_memory(error);
}

static bool lay_mirror(struct layout_mirror *mirror, const struct setup *setup, int index,
                       struct error *error)
{
    const struct guard_span *span = &setup->geometry.mirrors[index];
    const struct array *map = &setup->parts[PARAMETER_MAP][index];
    const char *section = config_section(setup->config, CONFIG_MIRROR, index);
    *mirror =
        (struct layout_mirror){.name = config_device_name(setup->config, CONFIG_MIRROR, index),
                               .first_actuator = span->first,
                               .actuators = span->actuators,
                               .min = config_number(setup->config, CONFIG_KEY(section, "min")),
                               .max = config_number(setup->config, CONFIG_KEY(section, "max")),
                               .mount = guard_is_mount(&setup->geometry.limits, index)};
    if (!map->values)
        return true;
    mirror->rows = (int)map->shape[map->rank - 2];
    mirror->columns = (int)map->shape[map->rank - 1];
    mirror->cells = calloc(mirror->actuators, sizeof *mirror->cells);
    mirror->occupants = calloc(array_count(map), sizeof *mirror->occupants);
    const struct actuator_map places = {mirror->rows, mirror->columns, mirror->actuators,
                                        mirror->occupants, mirror->cells};
    return ((mirror->cells && mirror->occupants) || error_no_memory(error)) &&
           actuator_map_place(&places, map->values, error);
}

bool setup_layout(struct system_layout *layout, const struct setup *setup, struct error *error)
{
    *layout =
        (struct system_layout){.sensor_count = config_device_count(setup->config, CONFIG_SENSOR),
                               .mirror_count = config_device_count(setup->config, CONFIG_MIRROR),
                               .slopes = setup->geometry.slopes,
                               .actuators = setup->geometry.actuators};
    bool done = true;
    for (int i = 0; done && i < layout->sensor_count; i++)
        done = lay_sensor(&layout->sensors[i], setup, i, error);
    for (int i = 0; done && i < layout->mirror_count; i++)
        done = lay_mirror(&layout->mirrors[i], setup, i, error);
    return done;
}
