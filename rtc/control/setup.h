/* From an INI file to everything that the loop needs, checked. */
#pragma once

#include "rtc/control/arrays.h"
#include "rtc/control/devices.h"
#include "rtc/loop/loop.h"
#include "rtc/rtc.h"

struct setup {
    struct config *config; /* also holds what was found out: sizes, limits, the set's files */
    struct devices devices;
    struct geometry geometry;
    struct box *boxes;
    struct array arrays[ROLES]; /* without values where there is none */
    char set_folder[PATH_MAX];  /* of the calibration set at start, or "" */
};

/* Opens no device, so the size and the actuator count must be known without.
 * `width` and `height` are those of frames that the caller will supply, or 0 to take the camera's.
 */
struct setup *setup_load(const struct rtc_options *options, int width, int height,
                         struct error *error);

/* The same in two steps, for the service: the first takes the configuration over, and the second
 * opens the devices. */
struct setup *setup_begin(struct config *config, struct error *error);
bool setup_open(struct setup *setup, struct error *error);

/* Closes open devices too. Takes NULL. */
void setup_free(struct setup *setup);

/* With unnamed rings, and with devices only after setup_open(). Its arrays are the setup's. */
struct loop_spec setup_loop_spec(const struct setup *setup);

/* The parts that change while running, as the configuration has them. */
struct loop_settings setup_settings(const struct config *config);
struct engine_sensor setup_sensor(const struct setup *setup);
struct disturbance setup_disturbance(const struct array *array, const struct geometry *geometry);
