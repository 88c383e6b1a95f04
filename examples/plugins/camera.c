/* An example camera: a grid of spots, at a steady rate. Put your device's calls in its place. */
#include <aortc_camera.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SIDE = 64, PITCH = 8 };

struct camera {
    int64_t period_ns, due_ns;
    uint64_t frames;
};

static const struct aortc_key keys[] = {
    {"frame_rate", AORTC_KEY_NUMBER, 0, "500", 1, 10000, "Hz", "Frames each second"},
};

static int describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    setup->width = setup->height = SIDE;
    return 0;
}

static void *open_camera(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    describe(setup, error);
    struct camera *camera = calloc(1, sizeof *camera);
    if (camera)
        camera->period_ns = (int64_t)(1e9 / setup->values[0].number);
    else
        snprintf(error->text, sizeof error->text, "out of memory");
    return camera;
}

static enum aortc_read_result read_frame(void *device, struct aortc_frame *frame,
                                         int64_t timeout_ns)
{
    struct camera *camera = device;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    int64_t wait_ns = camera->due_ns > now_ns ? camera->due_ns - now_ns : 0;
    nanosleep(&(struct timespec){0, wait_ns < timeout_ns ? wait_ns : timeout_ns}, NULL);
    if (wait_ns > timeout_ns)
        return AORTC_READ_TIMEOUT;
    camera->due_ns = now_ns + wait_ns + camera->period_ns;

    uint16_t *pixels = frame->pixels;
    frame->format = AORTC_PIXEL_U16;
    frame->number = ++camera->frames;
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++)
            pixels[y * SIDE + x] = x % PITCH == 4 && y % PITCH == 4 ? 1000 : 0;
        if (frame->rows_ready && (y + 1) % PITCH == 0)
            frame->rows_ready(frame, y + 1); /* the engine starts on these during the readout */
    }
    return AORTC_READ_FRAME;
}

const struct aortc_camera_driver aortc_camera_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof aortc_camera_driver,
    .name = "example",
    .keys = keys,
    .key_count = sizeof keys / sizeof *keys,
    .describe = describe,
    .open = open_camera,
    .read = read_frame,
    .close = free,
};
