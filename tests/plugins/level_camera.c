/* A camera whose 16 x 8 frames have one level everywhere. It learns its size only when opened, and
 * can be told to break the rule against allocating. */
#include "camera/aortc_camera.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WIDTH = 16, HEIGHT = 8, UNLUCKY_LEVEL = 13 };
enum { KEY_LEVEL, KEY_ALLOCATE, KEYS };

static const struct aortc_key keys[KEYS] = {
    {"level", AORTC_KEY_INTEGER, 1, "10", 0, 255, "counts", "Of every pixel"},
    {"allocate", AORTC_KEY_SWITCH, 1, "off", .help = "Call malloc for each frame"},
};

static atomic_int values[KEYS];
static uint64_t frames;

static void *level_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    for (int key = 0; key < KEYS; key++)
        values[key] = (int)setup->values[key].number;
    setup->width = WIDTH;
    setup->height = HEIGHT;
    return &frames;
}

static enum aortc_read_result level_read(void *camera, struct aortc_frame *frame,
                                         int64_t timeout_ns)
{
    (void)camera, (void)timeout_ns;
    usleep(1000);
    if (values[KEY_ALLOCATE]) {
        void *volatile memory = malloc(1);
        free(memory);
    }
    memset(frame->pixels, values[KEY_LEVEL], (size_t)WIDTH * HEIGHT);
    frame->format = AORTC_PIXEL_U8;
    frame->number = ++frames;
    return AORTC_READ_FRAME;
}

static int level_set(void *camera, size_t key, const struct aortc_value *value,
                     struct aortc_error *error)
{
    (void)camera;
    if (value->number == UNLUCKY_LEVEL) {
        error->key = (int)key;
        snprintf(error->text, sizeof error->text, "refus\xe9"); /* Latin-1, as from an old SDK */
        return 1;
    }
    values[key] = (int)value->number;
    return 0;
}

static size_t level_report(void *camera, struct aortc_reading *readings, size_t room)
{
    (void)camera, (void)room;
    readings[0] = (struct aortc_reading){"level_counts", values[KEY_LEVEL]};
    return 1;
}

static void level_close(void *camera)
{
    (void)camera;
}

const struct aortc_camera_driver aortc_camera_driver = {AORTC_CAMERA_ABI,
                                                        sizeof aortc_camera_driver,
                                                        "level",
                                                        keys,
                                                        KEYS,
                                                        .open = level_open,
                                                        .read = level_read,
                                                        .set = level_set,
                                                        .report = level_report,
                                                        .close = level_close};
