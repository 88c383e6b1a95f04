/* The `file` camera plays an image or a cube from memory at a set rate. */
#include "camera/camera.h"

#include "base/core/common.h"
#include "base/files/array_file.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/pace.h"
#include "base/os/plugin.h"

#include <stdlib.h>
#include <string.h>

struct file_camera {
    struct pace pace;
    bool repeat;
    enum pixel_format format;
    size_t frame_count, frame_bytes;
    uint64_t played;
    _Alignas(CACHE_LINE) char pixels[];
};

enum { KEY_PATH, KEY_FRAME_RATE, KEY_REPEAT };

static const struct aortc_key keys[] = {
    [KEY_PATH] = {"path", AORTC_KEY_PATH, .help = "The image or cube to play"},
    [KEY_FRAME_RATE] = {"frame_rate", AORTC_KEY_NUMBER, 0, "100", 0.01, 1e5, "Hz",
                        "Frames played each second"},
    [KEY_REPEAT] = {"repeat", AORTC_KEY_SWITCH, 0, "on",
                    .help = "Start again after the last frame, rather than fall silent"},
};

static int take_size(struct aortc_camera_setup *setup, size_t width, size_t height,
                     struct aortc_error *error)
{
    const char *path = setup->values[KEY_PATH].text;
    if (width > MAX_FRAME_SIDE || height > MAX_FRAME_SIDE)
        return plugin_error(error, KEY_PATH,
                            "%s has frames of %zu x %zu pixels; crop them to at most %d a side",
                            path, width, height, MAX_FRAME_SIDE);
    int asked_width = setup->width ? setup->width : (int)width;
    int asked_height = setup->height ? setup->height : (int)height;
    if (asked_width != (int)width || asked_height != (int)height)
        return plugin_error(error, KEY_PATH,
                            "%s has frames of %zu x %zu pixels, but camera.width and camera.height "
                            "say %d x %d; correct them or leave them out",
                            path, width, height, asked_width, asked_height);
    setup->width = asked_width;
    setup->height = asked_height;
    return 0;
}

/* The caller frees the array, also after a failure. */
static int load(struct array *frames, struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct error cause;
    if (!array_read_frames(frames, setup->values[KEY_PATH].text, &cause))
        return plugin_error(error, KEY_PATH, "%s", cause.text);
    return take_size(setup, frames->shape[2], frames->shape[1], error);
}

static int file_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct array frames = {0};
    int status = load(&frames, setup, error);
    array_free(&frames);
    return status;
}

static struct file_camera *create(const struct array *frames, const struct aortc_value *values,
                                  struct aortc_error *error)
{
    size_t bytes = array_count(frames) * pixel_bytes(frames->format);
    struct file_camera *camera = memory_zeroed(1, sizeof *camera + bytes);
    if (!camera) {
        plugin_error(error, KEY_PATH, "no memory for %zu MB of frames; play fewer", bytes >> 20);
        return NULL;
    }
    camera->pace = pace_at(values[KEY_FRAME_RATE].number);
    camera->repeat = values[KEY_REPEAT].number != 0;
    camera->format = frames->format;
    camera->frame_count = frames->shape[0];
    camera->frame_bytes = bytes / camera->frame_count;
    pixels_from_float(camera->pixels, frames->format, frames->values, array_count(frames));
    return camera;
}

static void *file_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct array frames = {0};
    void *camera = load(&frames, setup, error) == 0 ? create(&frames, setup->values, error) : NULL;
    array_free(&frames);
    return camera;
}

static enum aortc_read_result file_read(void *device, struct aortc_frame *frame, int64_t timeout_ns)
{
    struct file_camera *camera = device;
    int64_t deadline_ns = clock_now_ns() + timeout_ns;
    if (!camera->repeat && camera->played == camera->frame_count) {
        pace_idle(deadline_ns, frame->spin);
        return AORTC_READ_TIMEOUT;
    }
    if (!pace_wait(&camera->pace, deadline_ns, frame->spin))
        return AORTC_READ_TIMEOUT;
    pace_advance(&camera->pace, clock_now_ns());
    size_t index = camera->played % camera->frame_count;
    memcpy(frame->pixels, camera->pixels + index * camera->frame_bytes, camera->frame_bytes);
    frame->format = (enum aortc_pixel_format)camera->format;
    frame->number = ++camera->played;
    return AORTC_READ_FRAME;
}

const struct aortc_camera_driver camera_file_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof camera_file_driver,
    .name = "file",
    .keys = keys,
    .key_count = COUNT_OF(keys),
    .describe = file_describe,
    .open = file_open,
    .read = file_read,
    .close = free,
};
