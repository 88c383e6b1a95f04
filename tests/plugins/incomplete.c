/* A camera without `read`, and a mirror without `send`. */
#include "camera/aortc_camera.h"
#include "mirror/aortc_mirror.h"

#include <stdlib.h>

static void *open_camera(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    return setup;
}

static void *open_mirror(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    (void)error;
    return setup;
}

const struct aortc_camera_driver aortc_camera_driver = {
    AORTC_CAMERA_ABI, sizeof aortc_camera_driver, "blind", .open = open_camera, .close = free};

const struct aortc_mirror_driver aortc_mirror_driver = {
    AORTC_MIRROR_ABI, sizeof aortc_mirror_driver, "mute", .open = open_mirror, .close = free};
