/* An example mirror: a converter that takes 16-bit counts through a device file, such as a serial
 * port. Put your device's calls in its place. */
#include <aortc_mirror.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ACTUATORS = 12 };

static const struct aortc_key keys[] = {
    {"device", AORTC_KEY_PATH, .help = "The converter's device file"},
};

static void range(const struct aortc_mirror_setup *setup, double *min, double *max)
{
    (void)setup;
    *min = -1; /* so `send` sees nothing beyond these */
    *max = 1;
}

/* It must not move the mirror, and may follow a process that died without closing it. */
static void *open_mirror(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    setup->actuators = ACTUATORS;
    int *file = malloc(sizeof *file);
    if (file && (*file = open(setup->values[0].text, O_WRONLY | O_APPEND | O_NONBLOCK)) >= 0)
        return file;
    snprintf(error->text, sizeof error->text, "cannot open it: %s", strerror(errno));
    error->key = 0; /* the message then names that key and its line */
    free(file);
    return NULL;
}

static int send_command(void *file, const struct aortc_command *command)
{
    int16_t counts[ACTUATORS];
    for (int i = 0; i < ACTUATORS; i++)
        counts[i] = (int16_t)(command->values[i] * INT16_MAX);
    ssize_t written = write(*(int *)file, counts, sizeof counts);
    return written < 0 ? errno : written == sizeof counts ? 0 : EIO;
}

static void close_mirror(void *file)
{
    close(*(int *)file);
    free(file);
}

const struct aortc_mirror_driver aortc_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof aortc_mirror_driver,
    .name = "example",
    .keys = keys,
    .key_count = sizeof keys / sizeof *keys,
    .range = range,
    .open = open_mirror,
    .send = send_command,
    .close = close_mirror,
};
