#include "rtc/parameters/loading.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "rtc/parameters/gains.h"
#include "rtc/parameters/joining.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/limits.h"
#include "rtc/parameters/offloads.h"
#include "rtc/parameters/optical_gains.h"
#include "rtc/parameters/probe.h"
#include "rtc/parameters/sensors.h"
#include "rtc/parameters/sharing.h"
#include "rtc/parameters/source_files.h"
#include "rtc/parameters/sources.h"

#include <stdlib.h>
#include <string.h>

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
        limits_begin(setup, error) && sensors_settle(setup, error))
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

static bool read_arrays(struct setup *setup, struct error *error)
{
    FOR_EACH_PARAMETER (id, setup->config)
        if (!(id.kind == PARAMETER_BOXES ? source_files_load_boxes(setup, id.device, error)
                                         : source_files_read(setup, id, error)))
            return false;
    return true;
}

static bool accept_arrays(struct setup *setup, struct error *error)
{
    FOR_EACH_PARAMETER (id, setup->config)
        if (id.kind != PARAMETER_BOXES && !source_files_accept(setup, id, error))
            return false;
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++)
        if (!joining_make(setup, kind, error))
            return false;
    return joining_boxes(setup, error);
}

json_t *setup_warnings(const struct setup *setup)
{
    json_t *list = json_array();
    struct error warning;
    for (int sensor = 0; sensor < config_device_count(setup->config, CONFIG_SENSOR); sensor++)
        if (source_files_dark_is_stale(setup, sensor, &warning))
            json_array_append_new(list, json_from_text(warning.text));
    if (gains_are_risky(setup, &warning))
        json_array_append_new(list, json_from_text(warning.text));
    if (!sensors_check_ready(setup, &warning))
        json_array_append_new(list, json_from_text(warning.text));
    return list;
}

static void warn_of_calibration(const struct setup *setup)
{
    json_t *list = setup_warnings(setup);
    for (size_t i = 0; i < json_array_size(list); i++)
        log_warning("%s", json_string_value(json_array_get(list, i)));
    json_decref(list);
}

static bool complete(struct setup *setup, enum purpose purpose, struct error *error)
{
    setup->serves = purpose == DEVICES_OPENED;
    if (!sources_take_set(setup, error) || !probe_cameras(setup, purpose, error) ||
        !read_arrays(setup, error) || !probe_mirrors(setup, purpose, error) ||
        !accept_arrays(setup, error) || !limits_complete(setup, error) ||
        !offloads_check(setup, error) || !laws_complete(setup, NULL, error) ||
        !optical_gains_correct_reference(setup, error))
        return false;
    if (purpose == FRAMES_SUPPLIED)
        return sensors_check_ready(setup, error) && gains_check(setup, gains_of(setup), error);
    warn_of_calibration(setup);
    return true;
}

static struct setup *load(const struct rtc_options *options, enum purpose purpose, int width,
                          int height, struct error *error)
{
    struct setup *setup = read_setup(options, purpose == FRAMES_SUPPLIED, error);
    if (!setup)
        return NULL;
    setup->geometry.width = width;
    setup->geometry.height = height;
    if (complete(setup, purpose, error))
        return setup;
    setup_free(setup);
    return NULL;
}

struct setup *setup_load(const struct rtc_options *options, int width, int height,
                         struct error *error)
{
    return load(options, width > 0 ? FRAMES_SUPPLIED : DEVICES_DESCRIBED, width, height, error);
}

struct setup *setup_check(const struct rtc_options *options, struct error *error)
{
    return load(options, DEVICES_CHECKED, 0, 0, error);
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
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++)
        if (!laws_hold(setup, kind))
            sharing_free(&setup->arrays[kind]);
}

void setup_clear(struct setup *setup)
{
    json_decref(setup->configured);
    json_decref(setup->outdated);
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++) {
        sharing_free(&setup->arrays[kind]);
        for (int device = 0; device < MAX_DEVICES; device++)
            sharing_free(&setup->parts[kind][device]);
    }
    free(setup->boxes);
    config_free(setup->config);
}

void setup_free(struct setup *setup)
{
    if (!setup)
        return;
    devices_close(&setup->devices);
    setup_clear(setup);
    free(setup);
}
