#include "rtc/devices/mirror_config.h"

#include "rtc/devices/devices.h"

#include <stdio.h>
#include <string.h>

bool mirror_config_write(struct mirror_config *mirror_config, const char *driver, size_t key_count,
                         const struct aortc_mirror_setup *setup, struct error *error)
{
    snprintf(mirror_config->driver, sizeof mirror_config->driver, "%s", driver);
    mirror_config->actuators = setup->actuators;
    for (size_t i = 0, used = 0; i < key_count; i++) {
        size_t bytes = strlen(setup->values[i].text) + 1;
        if (bytes > sizeof mirror_config->texts - used)
            return error_input(error, "the mirror driver's keys hold more than %zu bytes in all",
                               sizeof mirror_config->texts);
        memcpy(mirror_config->texts + used, setup->values[i].text, bytes);
        used += bytes;
        mirror_config->numbers[i] = setup->values[i].number;
    }
    return true;
}

bool mirror_config_values(const struct mirror_config *mirror_config, size_t count,
                          struct aortc_value values[DEVICES_MAX_KEYS])
{
    for (size_t i = 0, used = 0; i < count; i++) {
        const char *text = mirror_config->texts + used;
        if (i == DEVICES_MAX_KEYS || !memchr(text, '\0', sizeof mirror_config->texts - used))
            return false;
        values[i] = (struct aortc_value){mirror_config->numbers[i], text};
        used += strlen(text) + 1;
    }
    return true;
}

const struct aortc_mirror_driver *mirror_config_read(const struct mirror_config *mirror_config,
                                                     struct aortc_value values[DEVICES_MAX_KEYS],
                                                     struct error *error)
{
    if (memchr(mirror_config->driver, '\0', sizeof mirror_config->driver) &&
        mirror_config->actuators >= 0 && mirror_config->actuators <= MAX_ACTUATORS) {
        const struct aortc_mirror_driver *driver =
            devices_find_mirror(mirror_config->driver, error);
        if (!driver || mirror_config_values(mirror_config, driver->key_count, values))
            return driver;
    }
    error_runtime(error, "its description of the driver is damaged");
    return NULL;
}

void *mirror_config_open(const struct mirror_config *mirror_config,
                         const struct aortc_mirror_driver *driver, const struct aortc_value *values,
                         struct error *error)
{
    struct aortc_mirror_setup setup = {values, mirror_config->actuators};
    struct aortc_error cause = {.key = -1};
    void *device = driver->open(&setup, &cause);
    if (!device) {
        error_runtime(error, "its driver cannot open it: %.*s", (int)sizeof cause.text, cause.text);
    } else if (setup.actuators != mirror_config->actuators) {
        error_runtime(error, "it now has %d actuators, not %d", setup.actuators,
                      mirror_config->actuators);
        driver->close(device);
        return NULL;
    }
    return device;
}
