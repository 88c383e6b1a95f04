/* A mount is a mirror that is slow and has a loop of its own, such as a telescope. The law does not
 * drive it: once in a period it is moved on by what the mirrors that offload to it have held.
 * docs/how-to/mounts.md has the arithmetic. */
#pragma once

#include "rtc/loop/offload.h"

struct mount_settings {
    int period;     /* frames between commands */
    float response; /* frames by which it lags a command */
    float cos, sin; /* of the turn of its first two axes */
    bool home;      /* it goes back to its flat, and takes nothing over */
};

/* What the loop shows of a mount. It holds no pointer, so it can outlast the service. */
struct mount_record {
    _Atomic uint64_t commands; /* 0 while there is no position */
    _Atomic float position[MAX_MOUNT_AXES];
    _Atomic float load[MAX_MOUNT_AXES]; /* the mean of the last period, in the mount's units */
    atomic_bool at_limit;
};

struct mount {
    int mirror, waited;
    struct guard_span span;
    float offloaded[MAX_MOUNT_AXES]; /* its command, less the flat and what was added to that */
    struct mount_record *record;
};

struct mounts {
    int count;
    struct mount items[MAX_MIRRORS];
    struct mount_record unseen; /* for a loop that was given no records */
};

/* Each mount stays where its record, or else the guard, has it. `records` is NULL, or has one for
 * each mirror. */
void mounts_init(struct mounts *mounts, const struct guard_limits *limits, struct guard *guard,
                 const struct law *law, struct mount_record *records);

struct mount_frame {
    uint64_t number;
    bool closed;
    const struct law *law;
    struct offload *offload;               /* or NULL */
    const float *rates;                    /* of each mirror's offloading */
    const struct mount_settings *settings; /* likewise */
};

/* Output thread, after the other mirrors have their command. Returns the errno of a failed send. */
int mounts_answer(struct mounts *mounts, struct guard *guard, const struct mount_frame *frame);
