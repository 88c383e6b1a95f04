/* The newest command, recorded before it is sent. It holds no pointer, so it can lie in memory
 * shared with a process that takes the mirror over when this one has died at any instruction.
 *
 * That process cannot know whether the newest command arrived. It sends it again first, which is a
 * permitted step either way, and goes on from there. */
#pragma once

#include "base/core/common.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

struct journal {
    _Atomic uint64_t attempts; /* calls of the driver begun; 0 for a mirror that was never driven */
    _Atomic uint64_t returns;  /* equal to that, except while the driver is being called */
    _Atomic uint64_t frame;    /* of the newest, as in struct aortc_command */
    _Atomic uint64_t count;    /* likewise */
    _Atomic uint32_t newest;   /* which of the two; the other may be half written */
    alignas(4096) float commands[2][MAX_ACTUATORS];
};
