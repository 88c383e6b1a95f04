/* A camera and a mirror that break the one rule that their `fault` key names. */
#include "camera/aortc_camera.h"
#include "mirror/aortc_mirror.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SIDE 16
#define PIXELS ((size_t)SIDE * SIDE)

static const struct aortc_key keys[] = {{"fault", AORTC_KEY_TEXT, 0, "none", .help = "Which rule"}};
static char fault[32];
static uint64_t reads;
static void *kept;

static bool has(const char *name)
{
    return strcmp(fault, name) == 0;
}

static void *open_device(const struct aortc_value *values)
{
    snprintf(fault, sizeof fault, "%s", values[0].text);
    if (has("leak") && dup(STDERR_FILENO) < 0)
        return NULL;
    return has("claim") && mkdir("claimed", 0700) != 0 ? NULL : fault;
}

static void close_device(void *device)
{
    (void)device;
    if (has("claim"))
        rmdir("claimed");
}

static void misbehave(void)
{
    if (has("crash"))
        raise(SIGKILL);
    if (has("allocate")) {
        void *volatile block = malloc(8);
        free(block);
    }
}

static void *open_camera(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)error;
    setup->width = setup->height = SIDE;
    return open_device(setup->values);
}

/* Each frame takes two reads. */
static enum aortc_read_result read_frame(void *device, struct aortc_frame *frame,
                                         int64_t timeout_ns)
{
    (void)device, (void)timeout_ns;
    misbehave();
    if (has("block") && reads == 0)
        nanosleep(&(struct timespec){1, 100000000}, NULL);
    frame->format = has("format") ? 0 : AORTC_PIXEL_U8;
    if (reads++ % 2 == 0) {
        kept = frame->pixels;
        memset(frame->pixels, 1, PIXELS / 2);
        frame->rows_ready(frame, has("early") ? SIDE : SIDE / 2);
        return AORTC_READ_TIMEOUT;
    }
    char *pixels = has("pointer") ? kept : frame->pixels;
    memset(pixels + PIXELS / 2, 2,
           has("partial")   ? SIDE
           : has("overrun") ? 4 * PIXELS
                            : PIXELS / 2);
    frame->number = has("number") ? 1 : reads;
    frame->time_ns = has("clock") ? time(NULL) * INT64_C(1000000000) : 0;
    return AORTC_READ_FRAME;
}

static int is_intact(const struct aortc_memory *memory, uint64_t ticket)
{
    (void)memory, (void)ticket;
    return 1;
}

static enum aortc_read_result lend_frame(void *device, struct aortc_frame *frame,
                                         struct aortc_loan *loan, int64_t timeout_ns)
{
    static char room[PIXELS];
    static struct aortc_memory memory = {room, sizeof room, 1, is_intact, 0};
    if (has("loan"))
        *loan = (struct aortc_loan){&memory, room + 1, 0};
    return read_frame(device, frame, timeout_ns);
}

static size_t report(void *device, struct aortc_reading *readings, size_t room)
{
    (void)device;
    size_t count = has("report") || room > 1 ? 2 : room;
    for (size_t i = 0; i < count; i++)
        readings[i] = (struct aortc_reading){"zero", 0};
    return count;
}

static void *open_mirror(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    static int openings;
    (void)error;
    void *device = open_device(setup->values);
    setup->actuators = 3 + (has("count") ? openings++ : 0);
    return device;
}

static int send_command(void *device, const struct aortc_command *command)
{
    (void)device, (void)command;
    misbehave();
    return has("negative") ? -EIO : 0;
}

const struct aortc_camera_driver aortc_camera_driver = {AORTC_CAMERA_ABI,
                                                        sizeof aortc_camera_driver,
                                                        "faulty",
                                                        keys,
                                                        1,
                                                        .open = open_camera,
                                                        .read = read_frame,
                                                        .report = report,
                                                        .close = close_device,
                                                        .lend = lend_frame};

const struct aortc_mirror_driver aortc_mirror_driver = {AORTC_MIRROR_ABI,
                                                        sizeof aortc_mirror_driver,
                                                        "faulty",
                                                        keys,
                                                        1,
                                                        .has_default_limits = 1,
                                                        .open = open_mirror,
                                                        .send = send_command,
                                                        .close = close_device};
