/* The camera plugin interface. This header stands alone.
 *
 * A plugin is a shared library that exports one symbol:
 *
 *     const struct aortc_camera_driver aortc_camera_driver = {AORTC_CAMERA_ABI, sizeof ...};
 *
 * Functions that return int return 0 on success. */
#ifndef AORTC_CAMERA_H
#define AORTC_CAMERA_H

#include <stddef.h>
#include <stdint.h>

#define AORTC_CAMERA_ABI 1

/* Shared by both plugin headers, so that each stands alone. */
#ifndef AORTC_PLUGIN_TYPES
#define AORTC_PLUGIN_TYPES

enum aortc_key_type {
    AORTC_KEY_INTEGER,
    AORTC_KEY_NUMBER,
    AORTC_KEY_SWITCH, /* on or off, given as the number 1 or 0 */
    AORTC_KEY_TEXT,
    AORTC_KEY_PATH, /* given already resolved against the INI file's folder */
};

/* One of a driver's own INI keys. The host parses, checks and documents it. */
struct aortc_key {
    const char *name;
    enum aortc_key_type type;
    int live;             /* may change while running, through a camera driver's `set` */
    const char *fallback; /* the default, as it would be written; NULL if the key is required */
    double min, max;      /* for integers and numbers; both 0 for any int or float */
    const char *unit, *help;
};

struct aortc_value {
    double number;
    const char *text; /* valid only during the call */
};

/* Where a failing call says why. */
struct aortc_error {
    char text[512];
    int key; /* the index of the key at fault; the host starts it at -1 */
};

#endif

enum aortc_pixel_format {
    AORTC_PIXEL_U8 = 1,
    AORTC_PIXEL_U16 = 2,
    AORTC_PIXEL_F32 = 3,
    AORTC_PIXEL_I16 = 4,
};

struct aortc_camera_setup {
    const struct aortc_value *values; /* one for each of the driver's keys, in their order */
    int width, height; /* from the INI file, 0 if left out; the driver sets the true size */
};

/* The frame being read. The host owns it, and a read that times out gets the same one again.
 * Between reads `pixels` may move with its content, so keep no pointer into it. */
struct aortc_frame {
    void *pixels; /* room for width x height of any format; rows have no padding */
    int spin;     /* the thread has a core of its own: poll rather than sleep */

    /* Optional: says that the first `rows` rows are final, so that the engine works on them during
     * the readout. `format` must be set by then. */
    void (*rows_ready)(struct aortc_frame *frame, int rows);

    /* Set by the driver. */
    enum aortc_pixel_format format;
    uint64_t number; /* the camera's own count; a gap is counted as lost frames */
    int64_t time_ns; /* CLOCK_MONOTONIC at the last pixel; if that is 0, in the future or over a
                        minute old, the host reads the clock */
};

/* A mapping that holds frames, such as another program's shared memory. See `lend`. */
struct aortc_memory {
    const void *start; /* of a page */
    size_t bytes;
    int frames; /* that it holds at once */

    /* Any real-time thread, also during `lend`. Whether the frame of a loan, once whole, is still
     * untouched, so that all that the calling thread has read of it is good. */
    int (*intact)(const struct aortc_memory *memory, uint64_t ticket);

    /* The host's, from 0. Keep the mapping and this structure until `close`, or until the host
     * has called `lend` again, no more is lent from it, and an acquiring load of this gives 0. */
    int holders;
};

/* Where a frame lies. Set it before the first `rows_ready`; it holds for the whole frame. */
struct aortc_loan {
    struct aortc_memory *memory; /* NULL: the frame is in its `pixels`, as after `read` */
    const void *pixels;          /* in that; rows have no padding */
    uint64_t ticket;             /* for `intact` */
};

enum aortc_read_result {
    AORTC_READ_FRAME,   /* the frame is whole */
    AORTC_READ_TIMEOUT, /* not whole yet; the next read carries on with it */
    AORTC_READ_DAMAGED, /* it never will be; the next read gets a fresh frame */
    AORTC_READ_LOST,    /* the device is gone; the host tries again after a pause, and does not
                           keep a loop closed on the frames that follow */
};

/* A figure for `aortc ctl status`, such as a temperature. */
struct aortc_reading {
    const char *name; /* static, with its unit: "residual_nm" */
    double value;
};

/* A line of text for `aortc ctl status`, such as the device's model, or why no frames come. */
struct aortc_note {
    const char *name; /* static: "problem" */
    char text[1024];
};

struct aortc_camera_driver {
    uint32_t abi;  /* AORTC_CAMERA_ABI */
    uint32_t size; /* of this structure, which only grows */
    const char *name;
    const struct aortc_key *keys;
    size_t key_count;

    /* Main thread; optional. Checks the setup and sets the size, touching no device. */
    int (*describe)(struct aortc_camera_setup *setup, struct aortc_error *error);

    /* Main thread. Sets the size and allocates all that `read` needs. NULL on failure. */
    void *(*open)(struct aortc_camera_setup *setup, struct aortc_error *error);

    /* Ingest thread, real time: no allocation, lock or file. Returns within about `timeout_ns`. */
    enum aortc_read_result (*read)(void *camera, struct aortc_frame *frame, int64_t timeout_ns);

    /* Control threads, one at a time but during `read`; optional. Changes a live key. */
    int (*set)(void *camera, size_t key, const struct aortc_value *value,
               struct aortc_error *error);

    /* Control threads, likewise; optional. Returns how many readings it filled in. */
    size_t (*report)(void *camera, struct aortc_reading *readings, size_t room);

    /* Main thread, after the last `read`. */
    void (*close)(void *camera);

    /* Called like `report`; optional. Returns how many notes it filled in. */
    size_t (*explain)(void *camera, struct aortc_note *notes, size_t room);

    /* Optional. The loop calls it in place of `read`, and it does the same, but leaves the pixels
     * where they lie, for the GPU to read them there. Other callers still need `read`. */
    enum aortc_read_result (*lend)(void *camera, struct aortc_frame *frame, struct aortc_loan *loan,
                                   int64_t timeout_ns);
};

#ifdef __cplusplus
extern "C" const struct aortc_camera_driver aortc_camera_driver; /* so that it is exported */
#endif

#endif
