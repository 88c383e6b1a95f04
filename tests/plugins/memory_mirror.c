/* A complete mirror plugin: three actuators whose registers are plain memory. */
#include "mirror/aortc_mirror.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ACTUATORS 3

static void *memory_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    setup->actuators = ACTUATORS;
    float *registers = calloc(ACTUATORS, sizeof *registers);
    if (!registers)
        snprintf(error->text, sizeof error->text, "out of memory");
    return registers;
}

static int memory_send(void *registers, const struct aortc_command *command)
{
    memcpy(registers, command->values, ACTUATORS * sizeof *command->values);
    return 0;
}

const struct aortc_mirror_driver aortc_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof aortc_mirror_driver,
    .name = "memory",
    .open = memory_open,
    .send = memory_send,
    .close = free,
};
