/* A camera with a live path and a live text, whose descriptions hold markup. Its frames are those
 * of tests/system/udp_bench.py. */
#include "camera/aortc_camera.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MARKUP "<img id=intruder src=icon.svg>"

static const struct aortc_key keys[] = {
    {"table", AORTC_KEY_PATH, 1, "", .help = "A file " MARKUP},
    {"label", AORTC_KEY_TEXT, 1, MARKUP, .unit = MARKUP, .help = "Refused if it has markup"},
};

static const unsigned char pixels[8][16] = {[2][4] = 100, [5][10] = 100};

static void *named_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    static uint64_t frames;
    setup->width = 16;
    setup->height = 8;
    return &frames;
}

static enum aortc_read_result named_read(void *frames, struct aortc_frame *frame,
                                         int64_t timeout_ns)
{
    (void)timeout_ns;
    usleep(5000);
    memcpy(frame->pixels, pixels, sizeof pixels);
    frame->format = AORTC_PIXEL_U8;
    frame->number = ++*(uint64_t *)frames;
    return AORTC_READ_FRAME;
}

static int named_set(void *camera, size_t key, const struct aortc_value *value,
                     struct aortc_error *error)
{
    (void)camera, (void)key;
    if (!value->text || !strchr(value->text, '<'))
        return 0;
    snprintf(error->text, sizeof error->text, "refused %s", value->text);
    return 1;
}

static void named_close(void *camera)
{
    (void)camera;
}

const struct aortc_camera_driver aortc_camera_driver = {AORTC_CAMERA_ABI,
                                                        sizeof aortc_camera_driver,
                                                        "named",
                                                        keys,
                                                        sizeof keys / sizeof *keys,
                                                        .open = named_open,
                                                        .read = named_read,
                                                        .set = named_set,
                                                        .close = named_close};
