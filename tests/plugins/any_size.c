/* A camera and a mirror that claim whatever size they are told to, once they are opened. */
#include "camera/aortc_camera.h"
#include "mirror/aortc_mirror.h"

#include <stdlib.h>

static const struct aortc_key keys[] = {
    {"claim", AORTC_KEY_INTEGER, .help = "The side, or the actuators"},
};

static void *open_camera(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    setup->width = setup->height = (int)setup->values[0].number;
    return malloc(1);
}

static void *open_mirror(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    (void)error;
    setup->actuators = (int)setup->values[0].number;
    return malloc(1);
}

static enum aortc_read_result never_read(void *camera, struct aortc_frame *frame, int64_t wait_ns)
{
    (void)camera, (void)frame, (void)wait_ns;
    abort();
}

static int never_send(void *mirror, const struct aortc_command *command)
{
    (void)mirror, (void)command;
    abort();
}

const struct aortc_camera_driver aortc_camera_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof aortc_camera_driver,
    .name = "any size",
    .keys = keys,
    .key_count = 1,
    .open = open_camera,
    .read = never_read,
    .close = free,
};

const struct aortc_mirror_driver aortc_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof aortc_mirror_driver,
    .name = "any size",
    .keys = keys,
    .key_count = 1,
    .has_default_limits = 1,
    .open = open_mirror,
    .send = never_send,
    .close = free,
};
