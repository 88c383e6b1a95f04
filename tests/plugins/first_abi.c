/* The shortest descriptors of ABI 1, written without the headers, and followed by bytes that are
 * not theirs. Every later aortc must load them as they are, so never adapt this file. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct key {
    const char *name;
    int type, live;
    const char *fallback;
    double min, max;
    const char *unit, *help;
};

struct head {
    uint32_t abi, size;
    const char *name;
    const struct key *keys;
    size_t key_count;
};

struct setup {
    const struct {
        double number;
        const char *text;
    } * values;
    int size[2];
};

struct frame {
    void *pixels;
    int spin;
    void *rows_ready;
    int format;
    uint64_t number;
    int64_t time_ns;
};

static const struct key keys[] = {{"first", 0, 0, "1", 0, 9, "", "Unused"},
                                  {"side", 0, 0, "4", 0, 9, "", "The size"}};

static void *open_device(struct setup *setup, void *error)
{
    (void)error;
    setup->size[0] = (int)setup->values[1].number;
    return calloc(1, sizeof(uint64_t));
}

static void *open_camera(struct setup *setup, void *error)
{
    setup->size[1] = 1;
    return open_device(setup, error);
}

static int read_frame(uint64_t *count, struct frame *frame, int64_t timeout_ns)
{
    (void)timeout_ns;
    memset(frame->pixels, 0, 4);
    frame->format = 1;
    frame->number = ++*count;
    return 0;
}

static int send_command(void *device, const float *const *values)
{
    (void)device;
    return (*values)[3] != 0;
}

typedef void (*function)(void);

const struct {
    struct head head;
    function describe, open, read, set, report, close, beyond[8];
} aortc_camera_driver = {{1, 80, "first", keys, 2},
                         .open = (function)open_camera,
                         .read = (function)read_frame,
                         .close = (function)free,
                         .beyond = {abort, abort, abort, abort, abort, abort, abort, abort}};

const struct {
    struct head head;
    int has_default_limits;
    function describe, open, send, close, beyond[8];
} aortc_mirror_driver = {{1, 72, "first", keys, 2},
                         1,
                         .open = (function)open_device,
                         .send = (function)send_command,
                         .close = (function)free,
                         .beyond = {abort, abort, abort, abort, abort, abort, abort, abort}};
