/* All that it takes to open a mirror again, in any process: it holds no pointer. */
#pragma once

#include "mirror/mirror.h"

#include <linux/limits.h>

#define DEVICES_MAX_KEYS 128 /* of one driver */

struct mirror_recipe {
    char driver[PATH_MAX];
    int actuators;
    double numbers[DEVICES_MAX_KEYS];
    char texts[4 * PATH_MAX]; /* of the keys, one after another */
};

bool recipe_write(struct mirror_recipe *recipe, const char *driver, size_t key_count,
                  const struct aortc_mirror_setup *setup, struct error *error);

/* They point into the recipe. False if it is damaged. */
bool recipe_values(const struct mirror_recipe *recipe, size_t count,
                   struct aortc_value values[DEVICES_MAX_KEYS]);

/* Checks it, loads its driver and gives the values. */
const struct aortc_mirror_driver *recipe_read(const struct mirror_recipe *recipe,
                                              struct aortc_value values[DEVICES_MAX_KEYS],
                                              struct error *error);

/* With that driver and those values. NULL also if the mirror now has another count. */
void *recipe_open(const struct mirror_recipe *recipe, const struct aortc_mirror_driver *driver,
                  const struct aortc_value *values, struct error *error);
