/* The sensors that a named size can be measured with. */
#pragma once

#include "bench/pupil.h"
#include "kernels/engine.h"

struct sensor_kind {
    char name[32];
    enum sensor_method method;
    struct sensor_levels levels;
    bool weighted;
};

#define SENSOR_VARIANTS 3 /* a method with one of its keys set */
#define SENSOR_KINDS (SENSOR_METHODS + SENSOR_VARIANTS)

/* Each method of base/layout/sensor.h, followed by its variants. The first is the default. */
void sensors_list_kinds(struct sensor_kind kinds[SENSOR_KINDS]);

/* Four touching pupils, `pupil` pixels across, each with `places` pixels or for 0 with what fits.
 * `boxes` has room for one for each pixel of their square. Returns how many. */
int sensors_lay_out_pyramid(struct box *boxes, int pupil, int places);

static inline int sensors_pyramid_side(const struct size *size)
{
    return 2 * (size->side / size->box_side);
}

/* Paints a spot into each box that is correlated, since random pixels alone have no peak that
 * single precision must agree on. Lights a pyramid's pupils, or the loop would now and then find
 * that they hold only noise. Three quarters of 16 bits at most. */
void sensors_paint_scene(const struct engine_spec *spec, uint16_t *scene, float *pattern);

bool sensors_need_scene(const struct engine_spec *spec);
