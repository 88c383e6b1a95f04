/* The cameras and the mirrors that a configuration names: their drivers, keys and sizes. */
#pragma once

#include "camera/camera.h"
#include "config/config.h"
#include "mirror/lock.h"
#include "mirror/mmap_bytes.h"
#include "mirror/port.h"
#include "rtc/devices/mirror_config.h"

/* As camera.driver where the caller supplies the frames and the file names no camera. */
#define DEVICES_NO_CAMERA "none"

/* A built-in camera, with what its descriptor cannot say. */
struct camera_row {
    const struct aortc_camera_driver *driver;
    const char *device_key, *producer_key; /* no two cameras may agree in both; may be NULL */
    bool (*same_device)(const char *one, const char *other); /* NULL: only the same text is */
    bool genicam; /* it numbers its own frames, and `aortc cameras` lists it */
};

struct camera_row devices_camera_row(const struct aortc_camera_driver *driver); /* or zeros */

struct camera_device {
    const char *section;
    struct camera camera; /* has a device only while it is open */
    int width, height;    /* of its raw frames; 0 while unknown */
    bool size_guessed;    /* by setup_check() */
};

struct open_mirror {
    struct port port;
    struct mirror_config mirror_config;
};

struct mirror_device {
    const char *section;
    const struct aortc_mirror_driver *driver;
    struct open_mirror *open; /* NULL until then */
    int actuators;            /* 0 while unknown */
    int lock;                 /* from mirror_lock_create(), to open it; the caller's */
};

/* In the order of their sections. */
struct devices {
    int camera_count, mirror_count;
    struct camera_device cameras[MAX_CAMERAS];
    struct mirror_device mirrors[MAX_MIRRORS];
};

/* Finds every driver and completes the configuration with their keys. */
bool devices_find(struct devices *devices, struct config *config, bool camera_optional,
                  struct error *error);

/* By a built-in driver's name, or a plugin's absolute path. */
const struct aortc_camera_driver *devices_find_camera(const char *name, bool optional,
                                                      struct error *error);
const struct aortc_mirror_driver *devices_find_mirror(const char *name, struct error *error);

/* A driver's own key, of a known type, as the configuration holds it. */
struct config_key devices_config_key(const char *section, const struct aortc_key *key);

/* Each hands the sizes that it has to the driver, which may set them; the cameras come first.
 * To describe touches no device, and may leave the sizes unknown. */
enum device_step { DEVICE_DESCRIBE, DEVICE_OPEN };
bool devices_prepare_camera(struct camera_device *camera, const struct config *config,
                            enum device_step step, struct error *error);
bool devices_prepare_mirror(struct mirror_device *mirror, const struct config *config,
                            enum device_step step, struct error *error);

/* False for a mirror that has none, or whose driver cannot tell it on this machine. */
bool devices_mirror_identity(const struct mirror_device *mirror, const struct config *config,
                             struct mirror_identity *identity);

/* Of an `mmap` mirror that has been described. The caller frees them; NULL if out of memory. */
struct mmap_bytes *devices_mirror_bytes(const struct mirror_device *mirror,
                                        const struct config *config);

/* The commands that the device can take at all. */
struct device_range {
    double min, max;
};

struct device_range devices_mirror_range(const struct mirror_device *mirror,
                                         const struct config *config);

/* Changes a live key of an open camera's driver. */
bool devices_set(struct devices *devices, const struct config_change *change, struct error *error);

/* Closes each mirror that has failed to send, and opens it afresh, while the loop runs. One thread
 * at a time. After a failure that mirror stays closed until the next try. */
bool devices_reopen_failed(const struct devices *devices, struct error *error);

/* Puts back the names of the mirrors' rings, should they have been removed. */
void devices_restore_names(const struct devices *devices);

/* Closes those that are open. */
void devices_close(struct devices *devices);
