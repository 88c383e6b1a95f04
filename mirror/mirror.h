/* The host's side of the mirror interface. */
#pragma once

#include "base/core/error.h"
#include "mirror/aortc_mirror.h"

/* An open mirror. */
struct mirror {
    const struct aortc_mirror_driver *driver;
    void *device;
};

#define MIRROR_WORDS_BYTES 200 /* kept of a device's own words for a failure */

extern const struct aortc_mirror_driver mirror_alpao_driver, mirror_bmc_driver, mirror_mmap_driver,
    mirror_null_driver, mirror_shm_driver, mirror_udp_driver;

#define MIRROR_UDP_ADDRESS 0 /* that key's index */

/* Straight after a failed send, on its thread: the device's own words, or "". */
static inline const char *mirror_explain(struct mirror mirror)
{
    const char *words = mirror.driver->explain ? mirror.driver->explain(mirror.device) : NULL;
    return words ? words : "";
}

/* Loads a plugin, for the life of the process, and checks its descriptor. */
const struct aortc_mirror_driver *mirror_load_plugin(const char *path, struct error *error);

/* For an open `shm` mirror, whose ring's name may have been removed. */
void mirror_shm_restore_name(const void *device);
