#include "rtc/devices/mirror_config.h"

#include "rtc/devices/devices.h"

#include <stdio.h>
#include <string.h>

bool recipe_write(struct mirror_recipe *recipe, const char *driver, size_t key_count,
                  const struct aortc_mirror_setup *setup, struct error *error)
{
    snprintf(recipe->driver, sizeof recipe->driver, "%s", driver);
    recipe->actuators = setup->actuators;
    for (size_t i = 0, used = 0; i < key_count; i++) {
        size_t bytes = strlen(setup->values[i].text) + 1;
        if (bytes > sizeof recipe->texts - used)
            return error_input(error, "the mirror driver's keys hold more than %zu bytes in all",
                               sizeof recipe->texts);
        memcpy(recipe->texts + used, setup->values[i].text, bytes);
        used += bytes;
        recipe->numbers[i] = setup->values[i].number;
    }
    return true;
}

bool recipe_values(const struct mirror_recipe *recipe, size_t count,
                   struct aortc_value values[DEVICES_MAX_KEYS])
{
    for (size_t i = 0, used = 0; i < count; i++) {
        const char *text = recipe->texts + used;
        if (i == DEVICES_MAX_KEYS || !memchr(text, '\0', sizeof recipe->texts - used))
            return false;
        values[i] = (struct aortc_value){recipe->numbers[i], text};
        used += strlen(text) + 1;
    }
    return true;
}

const struct aortc_mirror_driver *recipe_read(const struct mirror_recipe *recipe,
                                              struct aortc_value values[DEVICES_MAX_KEYS],
                                              struct error *error)
{
    if (memchr(recipe->driver, '\0', sizeof recipe->driver) && recipe->actuators >= 0 &&
        recipe->actuators <= MAX_ACTUATORS) {
        const struct aortc_mirror_driver *driver = devices_find_mirror(recipe->driver, error);
        if (!driver || recipe_values(recipe, driver->key_count, values))
            return driver;
    }
    error_runtime(error, "its description of the driver is damaged");
    return NULL;
}

void *recipe_open(const struct mirror_recipe *recipe, const struct aortc_mirror_driver *driver,
                  const struct aortc_value *values, struct error *error)
{
    struct aortc_mirror_setup setup = {values, recipe->actuators};
    struct aortc_error cause = {.key = -1};
    void *device = driver->open(&setup, &cause);
    if (!device) {
        error_runtime(error, "its driver cannot open it: %.*s", (int)sizeof cause.text, cause.text);
    } else if (setup.actuators != recipe->actuators) {
        error_runtime(error, "it now has %d actuators, not %d", setup.actuators, recipe->actuators);
        driver->close(device);
        return NULL;
    }
    return device;
}
