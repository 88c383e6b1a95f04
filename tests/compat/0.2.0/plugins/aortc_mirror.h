/* The mirror plugin interface. This header stands alone.
 *
 * A plugin is a shared library that exports one symbol:
 *
 *     const struct aortc_mirror_driver aortc_mirror_driver = {AORTC_MIRROR_ABI, sizeof ...};
 *
 * A driver converts units and transmits, nothing more: every command has passed the host's guard.
 * When the loop's process dies, another one opens the driver with the same setup to park the
 * mirror. Functions that return int return 0 on success. */
#ifndef AORTC_MIRROR_H
#define AORTC_MIRROR_H

#include <stddef.h>
#include <stdint.h>

#define AORTC_MIRROR_ABI 1

/* Shared by both plugin headers, so that each stands alone. */
#ifndef AORTC_PLUGIN_TYPES
#define AORTC_PLUGIN_TYPES

enum aortc_key_type {
    AORTC_KEY_INTEGER,
    AORTC_KEY_NUMBER,
    AORTC_KEY_SWITCH, /* on or off, given as the number 1 or 0 */
    AORTC_KEY_TEXT,
    AORTC_KEY_PATH, /* given already resolved against the INI file's folder */
};

/* One of a driver's own INI keys. The host parses, checks and documents it. */
struct aortc_key {
    const char *name;
    enum aortc_key_type type;
    int live;             /* may change while running, through a camera driver's `set` */
    const char *fallback; /* the default, as it would be written; NULL if the key is required */
    double min, max;      /* for integers and numbers; both 0 for any int or float */
    const char *unit, *help;
};

struct aortc_value {
    double number;
    const char *text; /* valid only during the call */
};

/* Where a failing call says why. */
struct aortc_error {
    char text[512];
    int key; /* the index of the key at fault; the host starts it at -1 */
};

#endif

struct aortc_mirror_setup {
    const struct aortc_value *values; /* one for each of the driver's keys, in their order */
    int actuators; /* from the INI file, 0 if left out; the driver sets the true count */
};

struct aortc_command {
    const float *values; /* one for each actuator; valid only during the call */
    uint64_t frame;      /* the camera frame that this answers, else the last one seen */
    uint64_t count;      /* of commands sent, this one included */
};

struct aortc_mirror_driver {
    uint32_t abi;  /* AORTC_MIRROR_ABI */
    uint32_t size; /* of this structure, which only grows */
    const char *name;
    const struct aortc_key *keys;
    size_t key_count;

    /* Nothing physical can be harmed through this driver, or its far end has limits of its own,
     * so the limits may default to -1 and 1 and the flat to zero. */
    int has_default_limits;

    /* Main thread; optional. Checks the setup and sets the count, touching no device. */
    int (*describe)(struct aortc_mirror_setup *setup, struct aortc_error *error);

    /* Main thread, or a control thread for `aortc ctl reset`. Sets the count and allocates all
     * that `send` needs. It must not move the mirror. NULL on failure. */
    void *(*open)(struct aortc_mirror_setup *setup, struct aortc_error *error);

    /* Output thread, real time: no allocation, lock or file. Returns 0 or an errno. */
    int (*send)(void *mirror, const struct aortc_command *command);

    /* Likewise, after the last `send`. The mirror should keep its shape. */
    void (*close)(void *mirror);

    /* Main thread; optional. Names the device, touching none, so that two services cannot own it:
     * the same text for every way of reaching it, such as "alpao BAX153". "" for no lock. */
    int (*identify)(const struct aortc_mirror_setup *setup, char *name, size_t size,
                    struct aortc_error *error);

    /* Main thread, before `describe`; optional. Narrows the two, which start infinite, to the
     * commands that the device can take. The host refuses limits beyond them. */
    void (*range)(const struct aortc_mirror_setup *setup, double *min, double *max);

    /* Output thread, straight after a failed `send`, and as real time; optional. The device's own
     * words for the failure, or NULL. The host copies them at once. */
    const char *(*explain)(void *mirror);

    /* A command may be lost although `send` succeeded, as on a network. The host then sends the
     * commands that park the mirror again and again, each with the count that it had. */
    int may_lose_commands;
};

#ifdef __cplusplus
extern "C" const struct aortc_mirror_driver aortc_mirror_driver; /* so that it is exported */
#endif

#endif
