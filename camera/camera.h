/* The host's side of the camera interface. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "camera/aortc_camera.h"

#define CAMERA_READ_TIMEOUT_NS (20 * NS_PER_MS)
#define CAMERA_RETRY_PAUSE_NS (20 * NS_PER_MS) /* after the device is lost */
#define CAMERA_LONGEST_GAP (UINT64_C(1) << 24) /* in its numbers: hours, at any rate */

/* An open camera. */
struct camera {
    const struct aortc_camera_driver *driver;
    void *device;
};

extern const struct aortc_camera_driver camera_aravis_driver, camera_file_driver, camera_shm_driver,
    camera_udp_driver;

/* Loads a plugin, for the life of the process, and checks its descriptor. */
const struct aortc_camera_driver *camera_load_plugin(const char *path, struct error *error);
