/* A complete camera plugin: a thousand frames a second, with every pixel at one level. */
#include "camera/aortc_camera.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SIDE 16

struct flat_camera {
    int level;
    uint64_t frames;
};

static const struct aortc_key keys[] = {
    {"level", AORTC_KEY_INTEGER, 0, "7", 0, 255, "counts", "The value of every pixel"},
};

static int flat_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    setup->width = setup->height = SIDE;
    return 0;
}

static void *flat_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    flat_describe(setup, error);
    struct flat_camera *camera = calloc(1, sizeof *camera);
    if (camera)
        camera->level = (int)setup->values[0].number;
    else
        snprintf(error->text, sizeof error->text, "out of memory");
    return camera;
}

static enum aortc_read_result flat_read(void *device, struct aortc_frame *frame, int64_t timeout_ns)
{
    struct flat_camera *camera = device;
    (void)timeout_ns; /* a real driver waits for its device this long, and no longer */
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    memset(frame->pixels, camera->level, (size_t)SIDE * SIDE);
    frame->format = AORTC_PIXEL_U8;
    frame->number = ++camera->frames;
    return AORTC_READ_FRAME;
}

const struct aortc_camera_driver aortc_camera_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof aortc_camera_driver,
    .name = "flat",
    .keys = keys,
    .key_count = 1,
    .describe = flat_describe,
    .open = flat_open,
    .read = flat_read,
    .close = free,
};
