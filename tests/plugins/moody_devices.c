/* A silent camera and a mirror of three actuators, in whichever process opens them. A file in the
 * working directory, such as "hang-send" or "refuse-open", makes that call misbehave while it is
 * there. The mirror appends its commands to the file "commands", and each refusal to "refusals". */
#include "camera/aortc_camera.h"
#include "mirror/aortc_mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

#define ACTUATORS 3

static char device;
static bool broken; /* by the file "break-handle", until the mirror is opened again */

static bool append(const char *path, const void *bytes, size_t count)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    bool written = write(file, bytes, count) == (ssize_t)count;
    close(file);
    return written;
}

static void hang_while(const char *path)
{
    while (access(path, F_OK) == 0 && append("hanging", "", 0))
        usleep(1000);
}

static bool refuses(const char *path)
{
    return access(path, F_OK) == 0 && append("refusals", "x", 1);
}

static void *camera_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)setup, (void)error;
    hang_while("hang-start");
    return &device;
}

static enum aortc_read_result camera_read(void *camera, struct aortc_frame *frame,
                                          int64_t timeout_ns)
{
    (void)camera, (void)frame;
    hang_while("hang-read");
    usleep(timeout_ns / 1000);
    return AORTC_READ_TIMEOUT;
}

static void camera_close(void *camera)
{
    (void)camera;
    hang_while("hang-stop");
}

static void *mirror_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    (void)error;
    hang_while("hang-open");
    setup->actuators = ACTUATORS;
    broken = false;
    return refuses("refuse-open") ? NULL : &device;
}

/* Only one call hangs, so that whoever takes the mirror over finds it working. */
static int mirror_send(void *mirror, const struct aortc_command *command)
{
    (void)mirror;
    if (unlink("hang-send") == 0)
        pause();
    broken |= unlink("break-handle") == 0;
    if (broken || refuses("refuse-send"))
        return EIO;
    return append("commands", command->values, ACTUATORS * sizeof(float)) ? 0 : errno;
}

static void mirror_close(void *mirror)
{
    (void)mirror;
}

const struct aortc_camera_driver aortc_camera_driver = {.abi = AORTC_CAMERA_ABI,
                                                        .size = sizeof aortc_camera_driver,
                                                        .name = "moody",
                                                        .open = camera_open,
                                                        .read = camera_read,
                                                        .close = camera_close};

/* Of the size that a descriptor had before it could name its device. */
const struct aortc_mirror_driver aortc_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = offsetof(struct aortc_mirror_driver, identify),
    .name = "moody",
    .open = mirror_open,
    .send = mirror_send,
    .close = mirror_close};
