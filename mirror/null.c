/* The `null` mirror discards its commands. */
#include "mirror/mirror.h"

/* Any count will do, so it stays as the host gave it. */
static int null_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    (void)setup, (void)error;
    return 0;
}

static void *null_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    static char nothing; /* NULL would mean failure */
    (void)setup, (void)error;
    return &nothing;
}

static int null_send(void *mirror, const struct aortc_command *command)
{
    (void)mirror, (void)command;
    return 0;
}

static void null_close(void *mirror)
{
    (void)mirror;
}

const struct aortc_mirror_driver mirror_null_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof mirror_null_driver,
    .name = "null",
    .has_default_limits = 1,
    .describe = null_describe,
    .open = null_open,
    .send = null_send,
    .close = null_close,
};
