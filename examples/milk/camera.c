/* A camera that reads a milk stream: one image, or a rolling buffer of them. It watches the
 * stream's count, and so takes none of its semaphores from other readers. Frames are lent to the
 * loop where they lie. */
#include "stream.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define POLL_NS 50000

struct camera {
    struct aortc_memory memory; /* first: `intact` is handed it */
    struct timespec created;
    IMAGE *stream;
    enum aortc_pixel_format format;
    size_t frame_bytes, slices;
    uint64_t count; /* of the last frame read */
};

static enum aortc_pixel_format format_of(int datatype)
{
    switch (datatype) {
    case _DATATYPE_UINT8:
        return AORTC_PIXEL_U8;
    case _DATATYPE_UINT16:
        return AORTC_PIXEL_U16;
    case _DATATYPE_INT16:
        return AORTC_PIXEL_I16;
    case _DATATYPE_FLOAT:
        return AORTC_PIXEL_F32;
    default:
        return 0;
    }
}

/* Some versions make a stream anew in its old file, whose old pages a GPU would go on reading. */
static bool is_original(const struct camera *camera)
{
    const volatile IMAGE_METADATA *about = camera->stream->md;
    return about->creationtime.tv_sec == camera->created.tv_sec &&
           about->creationtime.tv_nsec == camera->created.tv_nsec;
}

/* A lone image is torn by any later write; a slice, once the writer has come round. */
static bool is_untouched(const struct camera *camera, uint64_t count)
{
    const volatile IMAGE_METADATA *about = camera->stream->md;
    atomic_thread_fence(memory_order_acquire);
    uint64_t begun = about->write != 0;
    atomic_thread_fence(memory_order_acquire);
    return begun + (about->cnt0 - count) < camera->slices;
}

static int is_intact(const struct aortc_memory *memory, uint64_t count)
{
    const struct camera *camera = (const struct camera *)memory;
    return is_untouched(camera, count) && is_original(camera);
}

static void *open_camera(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    IMAGE *stream = milk_open(setup->values[0].text, error);
    if (!stream)
        return NULL;
    const IMAGE_METADATA *about = stream->md;
    bool usable = about->naxis >= 2 && about->nelement > 0 && format_of(about->datatype);
    struct camera *camera = usable ? malloc(sizeof *camera) : NULL;
    if (!camera) {
        milk_close(stream);
        return milk_refuse(error, usable ? "out of memory"
                                         : "must hold images of uint8, uint16, int16 or float");
    }
    setup->width = (int)about->size[0];
    setup->height = (int)about->size[1];
    int slices = about->naxis == 3 ? (int)about->size[2] : 1;
    *camera = (struct camera){{about, stream->memsize, slices, is_intact, 0},
                              about->creationtime,
                              stream,
                              format_of(about->datatype),
                              (size_t)about->size[0] * about->size[1] *
                                  ImageStreamIO_typesize(about->datatype),
                              slices,
                              about->cnt0};
    return camera;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Waits for a frame, and gives where it lies. */
static enum aortc_read_result find_newest(struct camera *camera, struct aortc_frame *frame,
                                          const void **pixels, int64_t timeout_ns)
{
    const volatile IMAGE_METADATA *about = camera->stream->md;
    int64_t deadline_ns = now_ns() + timeout_ns;
    while (about->cnt0 == camera->count || (camera->slices == 1 && about->write)) {
        if (now_ns() >= deadline_ns)
            return milk_removed(camera->stream) ? AORTC_READ_LOST : AORTC_READ_TIMEOUT;
        if (!frame->spin)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    frame->number = camera->count = about->cnt0;
    frame->format = camera->format;
    atomic_thread_fence(memory_order_acquire);
    *pixels = camera->stream->array.UI8 + about->cnt1 % camera->slices * camera->frame_bytes;
    return about->nelement > 0 ? AORTC_READ_FRAME : AORTC_READ_LOST; /* a cut file reads as zeros */
}

static enum aortc_read_result read_frame(void *device, struct aortc_frame *frame,
                                         int64_t timeout_ns)
{
    struct camera *camera = device;
    const void *pixels;
    enum aortc_read_result result = find_newest(camera, frame, &pixels, timeout_ns);
    if (result != AORTC_READ_FRAME)
        return result;
    memcpy(frame->pixels, pixels, camera->frame_bytes);
    return is_untouched(camera, camera->count) ? AORTC_READ_FRAME : AORTC_READ_DAMAGED;
}

static enum aortc_read_result lend_frame(void *device, struct aortc_frame *frame,
                                         struct aortc_loan *loan, int64_t timeout_ns)
{
    struct camera *camera = device;
    if (!is_original(camera))
        return read_frame(camera, frame, timeout_ns);
    const void *pixels;
    enum aortc_read_result result = find_newest(camera, frame, &pixels, timeout_ns);
    if (result == AORTC_READ_FRAME)
        *loan = (struct aortc_loan){&camera->memory, pixels, camera->count};
    return result;
}

static size_t explain(void *device, struct aortc_note *notes, size_t room)
{
    if (room == 0 || !milk_removed(((struct camera *)device)->stream))
        return 0;
    *notes =
        (struct aortc_note){"problem", "the stream was removed; restart aortc once it is back"};
    return 1;
}

static void close_camera(void *device)
{
    milk_close(((struct camera *)device)->stream);
    free(device);
}

const struct aortc_camera_driver aortc_camera_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof aortc_camera_driver,
    .name = "milk",
    .keys = milk_keys,
    .key_count = 1,
    .open = open_camera,
    .read = read_frame,
    .close = close_camera,
    .explain = explain,
    .lend = lend_frame,
};
