#include "rtc/control/setup.h"

#include "base/common.h"
#include "base/log.h"
#include "rtc/control/joining.h"
#include "rtc/control/laws.h"
#include "rtc/control/limits.h"
#include "rtc/control/sensors.h"
#include "rtc/control/sources.h"
#include "sim/sim.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Where the frames come from, which decides what is done with the devices. */
enum purpose { FRAMES_SUPPLIED, DEVICES_DESCRIBED, DEVICES_OPENED };

/* For a file that names no camera; whatever else is wrong with it fails again. */
static struct config *read_without_camera(const struct rtc_options *options, struct error *error)
{
    size_t count = options->override_count;
    const char **overrides = calloc(count + 1, sizeof *overrides);
    if (!overrides)
        return NULL;
    overrides[0] = "camera.driver=" DEVICES_NO_CAMERA;
    for (size_t i = 0; i < count; i++)
        overrides[i + 1] = options->overrides[i];
    struct config *config = config_read(options->config_path, overrides, count + 1, error);
    free(overrides);
    return config;
}

static bool require(const struct setup *setup, const char *key, struct error *error)
{
    const struct aortc_mirror_driver *driver = setup->devices.mirror.driver;
    if (driver->has_default_limits || config_given(setup->config, key))
        return true;
    error_input(error,
                "missing; the %s driver moves real hardware, so it has no default: add "
                "\"%s = ...\" to [mirror]",
                driver->name, strchr(key, '.') + 1);
    return config_blame(setup->config, key, error);
}

static bool load_limits(struct setup *setup, struct error *error)
{
    struct config *config = setup->config;
    if (!require(setup, "mirror.min", error) || !require(setup, "mirror.max", error))
        return false;
    const char *culprit = config_given(config, "mirror.max") ? "mirror.max" : "mirror.min";
    sources_note_number(config, "mirror.min", -1);
    sources_note_number(config, "mirror.max", 1);
    struct guard_limits *limits = &setup->geometry.limits;
    *limits = (struct guard_limits){.min = config_number(config, "mirror.min"),
                                    .max = config_number(config, "mirror.max"),
                                    .max_step = INFINITY};
    if (!guard_check_limits(limits, error))
        return config_blame(config, culprit, error);
    if (config_given(config, "mirror.max_step"))
        limits->max_step = config_number(config, "mirror.max_step");
    return guard_check_limits(limits, error) || config_blame(config, "mirror.max_step", error);
}

static struct setup *begin_setup(struct config *config, bool camera_optional, struct error *error)
{
    struct setup *setup = calloc(1, sizeof *setup);
    if (!setup) {
        config_free(config);
        error_no_memory(error);
        return NULL;
    }
    setup->config = config;
    if (devices_find(&setup->devices, config, camera_optional, error) &&
        load_limits(setup, error) && sensors_settle(setup, error))
        return setup;
    setup_free(setup);
    return NULL;
}

static struct setup *read_setup(const struct rtc_options *options, bool camera_optional,
                                struct error *error)
{
    struct config *config =
        config_read(options->config_path, options->overrides, options->override_count, error);
    if (!config && camera_optional && error->kind == ERROR_INPUT)
        config = read_without_camera(options, error);
    return config ? begin_setup(config, camera_optional, error) : NULL;
}

static bool settle_side(struct setup *setup, const char *key, int side, struct error *error)
{
    int configured = config_integer(setup->config, key);
    if (side == 0)
        error_input(error,
                    "the driver cannot tell it before the camera is opened; add \"%s = ...\" "
                    "to [camera]",
                    strchr(key, '.') + 1);
    else if (configured && configured != side)
        error_input(error, "is %d, but the frames have %d; give frames of this camera", configured,
                    side);
    else {
        sources_note_number(setup->config, key, side);
        return true;
    }
    return config_blame(setup->config, key, error);
}

static bool settle_camera(struct setup *setup, enum purpose purpose, struct error *error)
{
    struct devices *devices = &setup->devices;
    struct geometry *geometry = &setup->geometry;
    /* The simulated mirror takes its size from the simulated camera. */
    bool needed = purpose != FRAMES_SUPPLIED || devices->mirror.driver == &sim_mirror_driver;
    if (needed && !devices_prepare_camera(devices, setup->config, DEVICE_DESCRIBE, error))
        return false;
    if (purpose == DEVICES_OPENED &&
        !devices_prepare_camera(devices, setup->config, DEVICE_OPEN, error))
        return false;
    if (purpose != FRAMES_SUPPLIED) {
        geometry->width = devices->width;
        geometry->height = devices->height;
    }
    geometry->cameras[0] = (struct box){0, 0, geometry->width, geometry->height};
    return settle_side(setup, "camera.width", geometry->width, error) &&
           settle_side(setup, "camera.height", geometry->height, error);
}

/* The INI file's count, else the driver's, else the matrix's. */
static bool describe_mirror(struct setup *setup, struct error *error)
{
    struct devices *devices = &setup->devices;
    bool described = devices_prepare_mirror(devices, setup->config, DEVICE_DESCRIBE, error);
    int implied = arrays_actuators(&setup->arrays[ROLE_MATRIX], setup->geometry.slopes);
    if (devices->actuators != 0 || implied == 0)
        return described;
    if (implied > MAX_ACTUATORS) {
        error_input(error, "it has more rows than the %d actuators that aortc takes",
                    MAX_ACTUATORS);
        return config_blame(setup->config, "control.matrix", error);
    }
    devices->actuators = implied;
    return devices_prepare_mirror(devices, setup->config, DEVICE_DESCRIBE, error);
}

static bool refuse_unknown_count(const struct setup *setup, struct error *error)
{
    error_input(error,
                "neither the driver nor a matrix tells it; add \"actuators = ...\" to [mirror]");
    return config_blame(setup->config, "mirror.actuators", error);
}

static bool settle_mirror(struct setup *setup, enum purpose purpose, struct error *error)
{
    struct devices *devices = &setup->devices;
    const struct aortc_mirror_driver *driver = devices->mirror.driver;
    if (!describe_mirror(setup, error))
        return false;
    if (devices->actuators == 0 && driver == &mirror_udp_driver) /* opening would not tell either */
        return refuse_unknown_count(setup, error);
    if (purpose == DEVICES_OPENED &&
        !devices_prepare_mirror(devices, setup->config, DEVICE_OPEN, error))
        return false;
    setup->geometry.actuators = devices->actuators;
    setup->geometry.mirrors[0] = (struct mirror_span){0, devices->actuators};
    if (devices->actuators == 0)
        return driver == &mirror_null_driver || refuse_unknown_count(setup, error);
    sources_note_number(setup->config, "mirror.actuators", devices->actuators);
    return true;
}

static bool read_arrays(struct setup *setup, struct error *error)
{
    FOR_EACH_SLOT (slot, setup->config)
        if (!(slot.role == ROLE_BOXES ? sources_load_boxes(setup, slot.device, error)
                                      : sources_read(setup, slot, error)))
            return false;
    return true;
}

static bool accept_arrays(struct setup *setup, struct error *error)
{
    FOR_EACH_SLOT (slot, setup->config)
        if (slot.role != ROLE_BOXES && !sources_accept(setup, slot, error))
            return false;
    for (enum array_role role = 0; role < ROLES; role++)
        if (!joining_make(setup, role, error))
            return false;
    return joining_boxes(setup, error) && sources_check_shapes(setup, error);
}

static void warn_of_sensors(const struct setup *setup)
{
    struct error warning;
    for (int sensor = 0; sensor < config_device_count(setup->config, CONFIG_SENSOR); sensor++)
        if (sources_dark_is_stale(setup, sensor, &warning))
            log_warning("%s", warning.text);
    if (!sensors_check_ready(setup, &warning))
        log_warning("%s", warning.text);
}

static bool complete(struct setup *setup, enum purpose purpose, struct error *error)
{
    if (!settle_camera(setup, purpose, error) || !sources_take_set(setup, error) ||
        !read_arrays(setup, error) || !settle_mirror(setup, purpose, error) ||
        !accept_arrays(setup, error) || !require(setup, "mirror.flat", error) ||
        !limits_complete(setup, error) || !laws_complete(setup, NULL, error))
        return false;
    if (purpose == FRAMES_SUPPLIED)
        return sensors_check_ready(setup, error);
    warn_of_sensors(setup);
    return true;
}

struct setup *setup_load(const struct rtc_options *options, int width, int height,
                         struct error *error)
{
    struct setup *setup = read_setup(options, width > 0, error);
    if (!setup)
        return NULL;
    setup->geometry.width = width;
    setup->geometry.height = height;
    if (complete(setup, width > 0 ? FRAMES_SUPPLIED : DEVICES_DESCRIBED, error))
        return setup;
    setup_free(setup);
    return NULL;
}

struct setup *setup_begin(struct config *config, struct error *error)
{
    return begin_setup(config, false, error);
}

bool setup_open(struct setup *setup, struct error *error)
{
    return complete(setup, DEVICES_OPENED, error);
}

void setup_free_consumed(struct setup *setup)
{
    for (enum array_role role = 0; role < ROLES; role++)
        if (!laws_hold(setup, role))
            array_free(&setup->arrays[role]);
}

void setup_free(struct setup *setup)
{
    if (!setup)
        return;
    devices_close(&setup->devices);
    for (enum array_role role = 0; role < ROLES; role++) {
        array_free(&setup->arrays[role]);
        for (int device = 0; device < MAX_DEVICES; device++)
            array_free(&setup->parts[role][device]);
    }
    free(setup->boxes);
    config_free(setup->config);
    free(setup);
}
