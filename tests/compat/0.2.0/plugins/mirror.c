/* A mirror that appends each command to a file, and uses all of the interface. */
#include <aortc_mirror.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef SPARE_KEY
#define SPARE_KEY "spare"
#endif

enum { ACTUATORS = 2 };

struct entry {
    uint64_t frame, count;
    float values[ACTUATORS];
};

struct mirror {
    int file;
    uint64_t count; /* of the last command, which a repeat has too */
};

static const struct aortc_key keys[] = {
    {"device", AORTC_KEY_PATH, 0, NULL, 0, 0, NULL, "The file"},
    {SPARE_KEY, AORTC_KEY_SWITCH, 0, "on", 0, 0, NULL, "Unused"},
};

static int describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    (void)error;
    setup->actuators = ACTUATORS;
    return 0;
}

static void *open_mirror(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    describe(setup, error);
    struct mirror *mirror = calloc(1, sizeof *mirror);
    const char *path = setup->values[0].text;
    if (mirror && (mirror->file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600)) >= 0)
        return mirror;
    snprintf(error->text, sizeof error->text, "cannot open it");
    error->key = 0;
    free(mirror);
    return NULL;
}

static int send_command(void *device, const struct aortc_command *command)
{
    struct mirror *mirror = device;
    if (command->count == mirror->count)
        return 0;
    mirror->count = command->count;
    struct entry entry = {command->frame, command->count, {command->values[0], command->values[1]}};
    return write(mirror->file, &entry, sizeof entry) == sizeof entry ? 0 : EIO;
}

static void close_mirror(void *device)
{
    close(((struct mirror *)device)->file);
    free(device);
}

static int identify(const struct aortc_mirror_setup *setup, char *name, size_t size,
                    struct aortc_error *error)
{
    (void)error;
    snprintf(name, size, "kept %s", setup->values[0].text);
    return 0;
}

static void range(const struct aortc_mirror_setup *setup, double *min, double *max)
{
    (void)setup;
    *min = -0.75;
    *max = 0.75;
}

static const char *explain(void *device)
{
    (void)device;
    return "the file took no command";
}

const struct aortc_mirror_driver aortc_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof aortc_mirror_driver,
    .name = "kept",
    .keys = keys,
    .key_count = sizeof keys / sizeof *keys,
    .has_default_limits = 0,
    .describe = describe,
    .open = open_mirror,
    .send = send_command,
    .close = close_mirror,
    .identify = identify,
    .range = range,
    .explain = explain,
    .may_lose_commands = 1,
};
