/* The camera and the mirror that a configuration names: their drivers, keys and sizes. */
#pragma once

#include "camera/camera.h"
#include "config/config.h"
#include "mirror/mirror.h"

/* As camera.driver where the caller supplies the frames and the file names no camera. */
#define DEVICES_NO_CAMERA "none"

#define DEVICES_MAX_KEYS 128 /* of one driver */

struct devices {
    struct camera camera; /* each has a device only while it is open */
    struct mirror mirror;
    int width, height, actuators; /* 0 while unknown */
    int mirror_lock;              /* from mirror_lock_create(), to open the mirror; the caller's */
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

/* All that it takes to open the mirror again, in any process: it holds no pointer. */
struct mirror_recipe {
    char driver[PATH_MAX];
    int actuators;
    double numbers[DEVICES_MAX_KEYS];
    char texts[4 * PATH_MAX]; /* of the keys, one after another */
};

bool devices_write_recipe(const struct devices *devices, const struct config *config,
                          struct mirror_recipe *recipe, struct error *error);

/* Checks it and loads its driver. The values point into the recipe. */
const struct aortc_mirror_driver *devices_read_recipe(const struct mirror_recipe *recipe,
                                                      struct aortc_value values[DEVICES_MAX_KEYS],
                                                      struct error *error);

/* Closes those that are open. */
void devices_close(struct devices *devices);
