/* A camera with one bright pixel, which uses all of the interface. */
#include <aortc_camera.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef SPARE_KEY
#define SPARE_KEY "spare"
#endif

enum { SIDE, COLUMN, LEVEL, MODEL, ROW = 2, PERIOD_NS = 1000000 };

enum { PAGE_BYTES = 4096, MOST_SIDE = 64, FRAME_PIXELS = MOST_SIDE * MOST_SIDE };

struct camera {
    struct aortc_memory memory; /* a frame for each column, which never changes */
    int side;
    atomic_int column;
    double level;
    uint64_t frames;
    char model[32];
};

static const struct aortc_key keys[] = {
    {"side", AORTC_KEY_INTEGER, 0, NULL, 4, 64, "px", "Of the frame"},
    {"column", AORTC_KEY_INTEGER, 1, "0", 0, 63, "px", "Of the bright pixel"},
    {"level", AORTC_KEY_NUMBER, 0, "1000", 0, 65535, "counts", "Of the bright pixel"},
    {"model", AORTC_KEY_TEXT, 0, "One", 0, 0, NULL, "A name for the status"},
    {SPARE_KEY, AORTC_KEY_SWITCH, 0, "on", 0, 0, NULL, "Unused"},
};

static int describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    setup->width = setup->height = (int)setup->values[SIDE].number;
    return 0;
}

static int set(void *device, size_t key, const struct aortc_value *value, struct aortc_error *error)
{
    struct camera *camera = device;
    if (value->number < camera->side) {
        camera->column = (int)value->number;
        return 0;
    }
    snprintf(error->text, sizeof error->text, "that is beyond the frame");
    error->key = (int)key;
    return 1;
}

static int is_intact(const struct aortc_memory *memory, uint64_t ticket)
{
    return ticket < (uint64_t)memory->frames;
}

static int draw_frames(struct camera *camera)
{
    size_t bytes = sizeof(uint16_t) * FRAME_PIXELS * camera->side;
    uint16_t *frames = aligned_alloc(PAGE_BYTES, bytes);
    if (!frames)
        return 1;
    memset(frames, 0, bytes);
    for (int column = 0; column < camera->side; column++)
        frames[column * FRAME_PIXELS + ROW * camera->side + column] = (uint16_t)camera->level;
    camera->memory = (struct aortc_memory){frames, bytes, camera->side, is_intact, 0};
    return 0;
}

static void *open_camera(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    describe(setup, error);
    struct camera *camera = calloc(1, sizeof *camera);
    if (!camera)
        return NULL;
    camera->side = setup->width;
    camera->level = setup->values[LEVEL].number;
    snprintf(camera->model, sizeof camera->model, "%s", setup->values[MODEL].text);
    if (set(camera, COLUMN, &setup->values[COLUMN], error) == 0 && draw_frames(camera) == 0)
        return camera;
    free(camera);
    return NULL;
}

static void close_camera(void *device)
{
    free((void *)((struct camera *)device)->memory.start);
    free(device);
}

/* Without a loan it copies the frame. */
static enum aortc_read_result lend_frame(void *device, struct aortc_frame *frame,
                                         struct aortc_loan *loan, int64_t timeout_ns)
{
    struct camera *camera = device;
    nanosleep(&(struct timespec){0, timeout_ns < PERIOD_NS ? timeout_ns : PERIOD_NS}, NULL);
    if (timeout_ns < PERIOD_NS)
        return AORTC_READ_TIMEOUT;
    size_t column = camera->column;
    const uint16_t *pixels = (const uint16_t *)camera->memory.start + column * FRAME_PIXELS;
    if (loan)
        *loan = (struct aortc_loan){&camera->memory, pixels, column};
    else
        memcpy(frame->pixels, pixels, sizeof *pixels * camera->side * camera->side);
    frame->format = AORTC_PIXEL_U16;
    frame->number = ++camera->frames;
    if (frame->rows_ready)
        frame->rows_ready(frame, ROW + 1);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    frame->time_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    return AORTC_READ_FRAME;
}

static enum aortc_read_result read_frame(void *device, struct aortc_frame *frame,
                                         int64_t timeout_ns)
{
    return lend_frame(device, frame, NULL, timeout_ns);
}

static size_t report(void *device, struct aortc_reading *readings, size_t room)
{
    if (room)
        readings[0] = (struct aortc_reading){"level_counts", ((struct camera *)device)->level};
    return room > 0;
}

static size_t explain(void *device, struct aortc_note *notes, size_t room)
{
    if (room) {
        notes[0].name = "model";
        snprintf(notes[0].text, sizeof notes[0].text, "%s", ((struct camera *)device)->model);
    }
    return room > 0;
}

const struct aortc_camera_driver aortc_camera_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof aortc_camera_driver,
    .name = "kept",
    .keys = keys,
    .key_count = sizeof keys / sizeof *keys,
    .describe = describe,
    .open = open_camera,
    .read = read_frame,
    .set = set,
    .report = report,
    .close = close_camera,
    .explain = explain,
    .lend = lend_frame,
};
