/* A mirror of three actuators that has no default limits, as real hardware has none. It can be told
 * to fail. */
#include "mirror/aortc_mirror.h"

#include <errno.h>

static const struct aortc_key keys[] = {
    {"fail_at", AORTC_KEY_INTEGER, 0, "0", 0, 1e9, NULL, "The first command to fail; 0 for none"},
};

static int hardware_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    (void)error;
    setup->actuators = 3;
    return 0;
}

static void *hardware_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    static uint64_t fail_at;
    fail_at = (uint64_t)setup->values[0].number;
    hardware_describe(setup, error);
    return &fail_at;
}

static int hardware_send(void *mirror, const struct aortc_command *command)
{
    const uint64_t *fail_at = mirror;
    return *fail_at && command->count >= *fail_at ? EIO : 0;
}

static void hardware_close(void *mirror)
{
    (void)mirror;
}

const struct aortc_mirror_driver aortc_mirror_driver = {AORTC_MIRROR_ABI,
                                                        sizeof aortc_mirror_driver,
                                                        "hardware",
                                                        keys,
                                                        1,
                                                        .describe = hardware_describe,
                                                        .open = hardware_open,
                                                        .send = hardware_send,
                                                        .close = hardware_close};
