/* The host's side of the camera interface. */
#pragma once

#include "base/error.h"
#include "camera/aortc_camera.h"

/* An open camera. */
struct camera {
    const struct aortc_camera_driver *driver;
    void *device;
};

extern const struct aortc_camera_driver camera_file_driver, camera_udp_driver;

/* Loads a plugin, for the life of the process, and checks its descriptor. */
const struct aortc_camera_driver *camera_load_plugin(const char *path, struct error *error);
