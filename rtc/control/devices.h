/* The camera and the mirror that a configuration names: their drivers, keys and sizes. */
#pragma once

#include "camera/camera.h"
#include "config/config.h"
#include "mirror/mirror.h"

/* As camera.driver where the caller supplies the frames and the file names no camera. */
#define DEVICES_NO_CAMERA "none"

struct devices {
    struct camera camera; /* each has a device only while it is open */
    struct mirror mirror;
    int width, height, actuators; /* 0 while unknown */
};

/* Finds both drivers and completes the configuration with their keys. */
bool devices_find(struct devices *devices, struct config *config, bool camera_optional,
                  struct error *error);

/* Each hands the sizes that it has to the driver, which may set them; the camera comes first.
 * To describe touches no device, and may leave the sizes unknown. */
enum device_step { DEVICE_DESCRIBE, DEVICE_OPEN };
bool devices_prepare_camera(struct devices *devices, const struct config *config,
                            enum device_step step, struct error *error);
bool devices_prepare_mirror(struct devices *devices, const struct config *config,
                            enum device_step step, struct error *error);

/* Changes a live key of the open camera's driver. */
bool devices_set(struct devices *devices, const struct config_change *change, struct error *error);

/* Closes those that are open. */
void devices_close(struct devices *devices);
