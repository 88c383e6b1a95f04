/* A camera of 4 x 2 boxes whose spots wander about points well off centre, so that a closed loop
 * runs into the mirror's limits. Its live key `trouble` makes it fail. */
#include "camera/aortc_camera.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { BOX = 8, WIDTH = 4 * BOX, HEIGHT = 2 * BOX, SPOT_COUNTS = 1000 };

/* In the order of TROUBLES in drill.py. */
enum trouble { NONE, SILENT, UNPLUGGED, HUNG, DARK, DAMAGED, SOME_WILD, ALL_WILD };

enum { KEY_SEED, KEY_PERIOD, KEY_TROUBLE, KEYS };

static const struct aortc_key keys[KEYS] = {
    {"seed", AORTC_KEY_INTEGER, 0, "1", 0, 1e9, .help = "Of the spots and the wild pixels"},
    {"period_us", AORTC_KEY_INTEGER, 0, "1000", 1, 1e4, "us", "Between frames"},
    {"trouble", AORTC_KEY_INTEGER, 1, "0", NONE, ALL_WILD, .help = "An enum trouble"},
};

static atomic_int trouble, troubled_reads;
static unsigned seed, period_us;
static _Atomic uint64_t frames;

static void *drill_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    seed = (unsigned)setup->values[KEY_SEED].number;
    period_us = (unsigned)setup->values[KEY_PERIOD].number;
    setup->width = WIDTH;
    setup->height = HEIGHT;
    return &seed;
}

/* Noise is all that is left in the dark. */
static void expose(float *pixels, float spot_counts)
{
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        pixels[i] = (float)(rand_r(&seed) % 100) / 100;
    for (int y = 0; y < HEIGHT; y += BOX)
        for (int x = 0; x < WIDTH; x += BOX)
            pixels[(y + rand_r(&seed) % 5) * WIDTH + x + 3 + rand_r(&seed) % 5] += spot_counts;
}

static void spoil(float *pixels, int one_in)
{
    const float wild[] = {NAN, INFINITY, -INFINITY, 3e38F, -3e38F};
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        if (rand_r(&seed) % one_in == 0)
            pixels[i] = wild[rand_r(&seed) % (sizeof wild / sizeof *wild)];
}

static enum aortc_read_result drill_read(void *camera, struct aortc_frame *frame,
                                         int64_t timeout_ns)
{
    (void)camera, (void)timeout_ns;
    usleep(period_us);
    enum trouble now = trouble;
    troubled_reads += now != NONE;
    if (now == HUNG)
        for (;;)
            pause();
    if (now == SILENT || now == UNPLUGGED)
        return now == SILENT ? AORTC_READ_TIMEOUT : AORTC_READ_LOST;
    expose(frame->pixels, now == DARK ? 0 : SPOT_COUNTS);
    if (now == SOME_WILD || now == ALL_WILD)
        spoil(frame->pixels, now == ALL_WILD ? 1 : WIDTH * HEIGHT);
    frame->format = AORTC_PIXEL_F32;
    frame->number = ++frames;
    return now == DAMAGED ? AORTC_READ_DAMAGED : AORTC_READ_FRAME;
}

static int drill_set(void *camera, size_t key, const struct aortc_value *value,
                     struct aortc_error *error)
{
    (void)camera, (void)key, (void)error;
    trouble = (int)value->number;
    return 0;
}

static size_t drill_report(void *camera, struct aortc_reading *readings, size_t room)
{
    (void)camera, (void)room;
    readings[0] = (struct aortc_reading){"troubled_reads", troubled_reads};
    readings[1] = (struct aortc_reading){"frames", (double)frames};
    return 2;
}

static void drill_close(void *camera)
{
    (void)camera;
}

const struct aortc_camera_driver aortc_camera_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof aortc_camera_driver,
    .name = "drill",
    .keys = keys,
    .key_count = KEYS,
    .open = drill_open,
    .read = drill_read,
    .set = drill_set,
    .report = drill_report,
    .close = drill_close,
};
