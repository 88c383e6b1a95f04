#include "bench/sensors.h"

#include <math.h>
#include <stdio.h>

#define SPOT_PEAK 49151
#define PUPIL_LIGHT 16384
#define USUAL_SEARCH 2 /* px */

static const struct sensor_kind variants[SENSOR_VARIANTS] = {
    {"relative", SENSOR_CENTROID, .levels.relative = 0.2F},
    {"brightest", SENSOR_CENTROID, .levels.brightest = 12},
    {"weighted", SENSOR_CENTROID, .weighted = true},
};

void sensors_list_kinds(struct sensor_kind kinds[SENSOR_KINDS])
{
    for (int method = 0, pyramids = 0; method < SENSOR_METHODS; method++) {
        const struct sensor_descriptor *about = &sensor_methods[method];
        *kinds = (struct sensor_kind){.method = method,
                                      .levels.search = about->correlates ? USUAL_SEARCH : 0};
        if (about->pyramid && pyramids++ == 0)
            snprintf(kinds->name, sizeof kinds->name, "pyramid");
        else
            snprintf(kinds->name, sizeof kinds->name, "%s%s", about->pyramid ? "pyramid-" : "",
                     about->name);
        kinds++;
        for (int i = 0; i < SENSOR_VARIANTS; i++)
            if ((int)variants[i].method == method)
                *kinds++ = variants[i];
    }
}

int sensors_lay_out_pyramid(struct box *boxes, int pupil, int places)
{
    places = pupil_lay_out(boxes, pupil, pupil, 1, places);
    for (int i = places; i < PYRAMID_PUPILS * places; i++) {
        boxes[i] = boxes[i % places];
        boxes[i].x += i / places % 2 * pupil;
        boxes[i].y += i / places / 2 * pupil;
    }
    return PYRAMID_PUPILS * places;
}

static void paint_spot(struct box box, size_t width, uint16_t *scene, float *pattern)
{
    for (int y = 0; y < box.height; y++)
        for (int x = 0; x < box.width; x++) {
            size_t at = (box.y + y) * width + box.x + x;
            double radius = hypot(x - (box.width - 1) / 2.0, y - (box.height - 1) / 2.0);
            pattern[at] = scene[at] = (uint16_t)(SPOT_PEAK * exp(-radius * radius / 2));
        }
}

static void paint_box(enum sensor_method method, struct box box, size_t width, uint16_t *scene,
                      float *pattern)
{
    if (sensor_is_pyramid(method))
        scene[box.y * width + box.x] = PUPIL_LIGHT;
    else if (sensor_methods[method].needs_image)
        paint_spot(box, width, scene, pattern);
}

void sensors_paint_scene(const struct engine_spec *spec, uint16_t *scene, float *pattern)
{
    const struct box *box = spec->boxes;
    for (int sensor = 0; sensor < spec->sensor_count; sensor++)
        for (int i = 0; i < spec->sensors[sensor].box_count; i++, box++)
            paint_box(spec->sensors[sensor].method, *box, spec->width, scene, pattern);
}

bool sensors_need_scene(const struct engine_spec *spec)
{
    for (int sensor = 0; sensor < spec->sensor_count; sensor++) {
        const struct sensor_descriptor *about = &sensor_methods[spec->sensors[sensor].method];
        if (about->pyramid || about->needs_image)
            return true;
    }
    return false;
}
