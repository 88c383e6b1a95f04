/* Names a set of boxes, so that a file made for other boxes can be told. */
#pragma once

#include "base/layout/box.h"
#include "base/layout/sensor.h"

struct geometry_hash {
    char text[17]; /* hexadecimal */
};

/* The boxes are in their own camera's coordinates, and their order counts. */
struct geometry_hash geometry_hash_sensor(enum sensor_method method, const struct box *boxes,
                                          int count);

/* Of all sensors, in the order of their slopes. That of a single one is its own. */
struct geometry_hash geometry_hash_joined(const struct geometry_hash *sensors, int count);

/* As sensor.type and sensor.method have them. */
const char *geometry_type_name(enum sensor_method method);
const char *geometry_method_name(enum sensor_method method);

/* The method of that name, or -1. */
int geometry_find_method(const char *name);
