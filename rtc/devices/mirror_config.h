/* All that it takes to open a mirror again, in any process: it holds no pointer. */
#pragma once

#include "mirror/mirror.h"

#include <linux/limits.h>

#define DEVICES_MAX_KEYS 128 /* of one driver */

struct mirror_config {
    char driver[PATH_MAX];
    int actuators;
    double numbers[DEVICES_MAX_KEYS];
    char texts[4 * PATH_MAX]; /* of the keys, one after another */
};

bool mirror_config_write(struct mirror_config *mirror_config, const char *driver, size_t key_count,
                         const struct aortc_mirror_setup *setup, struct error *error);

/* They point into the mirror's configuration. False if it is damaged. */
bool mirror_config_values(const struct mirror_config *mirror_config, size_t count,
                          struct aortc_value values[DEVICES_MAX_KEYS]);

/* Checks it, loads its driver and gives the values. */
const struct aortc_mirror_driver *mirror_config_read(const struct mirror_config *mirror_config,
                                                     struct aortc_value values[DEVICES_MAX_KEYS],
                                                     struct error *error);

/* With that driver and those values. NULL also if the mirror now has another count. */
void *mirror_config_open(const struct mirror_config *mirror_config,
                         const struct aortc_mirror_driver *driver, const struct aortc_value *values,
                         struct error *error);
