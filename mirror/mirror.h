/* The host's side of the mirror interface. */
#pragma once

#include "base/error.h"
#include "mirror/aortc_mirror.h"

/* An open mirror. */
struct mirror {
    const struct aortc_mirror_driver *driver;
    void *device;
};

extern const struct aortc_mirror_driver mirror_null_driver, mirror_udp_driver;

/* Loads a plugin, for the life of the process, and checks its descriptor. */
const struct aortc_mirror_driver *mirror_load_plugin(const char *path, struct error *error);
