/* Where each device lies in the loop's one frame, one vector of slopes and one of commands. */
#pragma once

#include "base/layout/geometry.h"
#include "mirror/guard.h"

struct sensor_span {
    int camera;
    struct sensor_layout layout;
    int first_slope, slopes;
    struct geometry_hash hash;
};

/* What arrays must fit. Devices are in the order of their sections. */
struct geometry {
    int width, height, slopes, actuators; /* of all devices together */
    struct geometry_hash hash;
    struct box cameras[MAX_CAMERAS];
    struct sensor_span sensors[MAX_SENSORS];
    struct guard_span mirrors[MAX_MIRRORS];
    struct guard_limits limits;
};
