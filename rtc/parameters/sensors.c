#include "rtc/parameters/sensors.h"

#include "base/core/text.h"
#include "rtc/parameters/boxes.h"
#include "rtc/parameters/sources.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The keys that draw the boxes of one type of sensor. Those of a method are in its descriptor. */
static const struct rule {
    const char *key;
    bool pyramid;
    const char *needs; /* another key, or NULL */
} rules[] = {
    {"grid", false, NULL},
    {"grid_pitch", false, "grid"},
    {"grid_x", false, "grid"},
    {"grid_y", false, "grid"},
    {"grid_pupil", false, "grid"},
    {"grid_obscuration", false, "grid"},
    {"pupil_diameter", true, NULL},
    {"pupils", true, "pupil_diameter"},
    {"pupil_obscuration", true, "pupil_diameter"},
};

static bool method_has_key(enum sensor_method method, const char *key)
{
    const struct sensor_descriptor *descriptor = &sensor_methods[method];
    for (size_t i = 0; i < COUNT_OF(descriptor->keys) && descriptor->keys[i]; i++)
        if (strcmp(descriptor->keys[i], key) == 0)
            return true;
    return false;
}

static bool check_key(const struct setup *setup, int sensor, const char *key, struct error *error)
{
    const char *section = config_section(setup->config, CONFIG_SENSOR, sensor), *needs = NULL;
    enum sensor_method method = setup->geometry.sensors[sensor].layout.method;
    bool restricted = false, suits_type = false, suits = method_has_key(method, key);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (strcmp(rule->key, key) == 0) {
            restricted = true;
            suits = rule->pyramid == sensor_is_pyramid(method);
            needs = rule->needs;
        }
    for (enum sensor_method other = 0; other < SENSOR_METHODS; other++)
        if (method_has_key(other, key)) {
            restricted = true;
            suits_type |= sensor_is_pyramid(other) == sensor_is_pyramid(method);
        }
    if (restricted && !suits)
        return error_input(error, "has no effect with %s.%s = %s; change that or leave this out",
                           section, suits_type ? "method" : "type",
                           suits_type ? geometry_method_name(method) : geometry_type_name(method));
    if (needs && !config_given(setup->config, CONFIG_KEY(section, needs)))
        return error_input(error, "has no effect without %s.%s; add that or leave this out",
                           section, needs);
    return true;
}

bool sensors_check_key(const struct setup *setup, const struct config_key *key, struct error *error)
{
    return config_kind_of(key->section) != CONFIG_SENSOR ||
           check_key(setup, config_device_of(setup->config, key->section), key->name, error);
}

/* Adds "a or b", and returns the first, which is the default. */
static const char *list_methods(bool pyramid, char *text, size_t size)
{
    const char *first = NULL;
    for (enum sensor_method method = 0; method < SENSOR_METHODS; method++)
        if (sensor_is_pyramid(method) == pyramid) {
            text_append(text, size, "%s%s", first ? " or " : "", sensor_methods[method].name);
            first = first ? first : sensor_methods[method].name;
        }
    return first;
}

static bool settle_method(struct setup *setup, int sensor, struct error *error)
{
    struct config *config = setup->config;
    const char *section = config_section(config, CONFIG_SENSOR, sensor);
    const char *type = config_text(config, CONFIG_KEY(section, "type"));
    bool pyramid = strcmp(type, "pyramid") == 0;
    struct config_name key = config_name(section, "method");
    char methods[256] = "";
    sources_note_text(config, key.text, list_methods(pyramid, methods, sizeof methods));
    enum sensor_method method = geometry_find_method(config_text(config, key.text));
    setup->geometry.sensors[sensor].layout.method = method;
    if (sensor_is_pyramid(method) == pyramid)
        return true;
    error_input(error, "%s is not a method of a %s sensor; give %s, or change %s.type",
                geometry_method_name(method), type, methods, section);
    return config_blame(config, key.text, error);
}

static bool check_if_given(const struct setup *setup, int sensor, const char *key,
                           struct error *error)
{
    const char *section = config_section(setup->config, CONFIG_SENSOR, sensor);
    return !key || !config_given(setup->config, CONFIG_KEY(section, key)) ||
           check_key(setup, sensor, key, error) ||
           config_blame(setup->config, CONFIG_KEY(section, key), error);
}

static bool check_keys(const struct setup *setup, int sensor, struct error *error)
{
    const struct config *config = setup->config;
    const char *section = config_section(config, CONFIG_SENSOR, sensor);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (!check_if_given(setup, sensor, rule->key, error))
            return false;
    for (enum sensor_method method = 0; method < SENSOR_METHODS; method++)
        for (size_t i = 0; i < COUNT_OF(sensor_methods[method].keys); i++)
            if (!check_if_given(setup, sensor, sensor_methods[method].keys[i], error))
                return false;
    const char *drawing = boxes_drawing_key(config, sensor);
    if (!drawing || !config_given(config, CONFIG_KEY(section, "boxes")))
        return true;
    error_input(error, "%s.boxes is given too; keep one of the two", section);
    return config_blame(config, CONFIG_KEY(section, drawing), error);
}

bool sensors_settle(struct setup *setup, struct error *error)
{
    for (int sensor = 0; sensor < config_device_count(setup->config, CONFIG_SENSOR); sensor++) {
        int camera = config_sensor_camera(setup->config, sensor, error);
        setup->geometry.sensors[sensor].camera = camera;
        if (camera < 0 || !settle_method(setup, sensor, error) || !check_keys(setup, sensor, error))
            return false;
    }
    return true;
}

static bool take_table(struct sensor_span *span, const struct array *table, struct error *error)
{
    int count = boxes_count(table);
    struct box *boxes = calloc(GREATER(count, 1), sizeof *boxes);
    if (!boxes)
        return error_no_memory(error);
    for (int row = 0; row < count; row++)
        boxes[row] = boxes_row(table, row);
    span->layout.box_count = count;
    span->slopes = sensor_slope_count(span->layout);
    span->hash = geometry_hash_sensor(span->layout.method, boxes, count);
    free(boxes);
    return true;
}

bool sensors_lay_out(struct setup *setup, int sensor, struct error *error)
{
    struct geometry *geometry = &setup->geometry;
    if (!take_table(&geometry->sensors[sensor], &setup->parts[PARAMETER_BOXES][sensor], error))
        return false;
    struct geometry_hash hashes[MAX_SENSORS];
    int count = config_device_count(setup->config, CONFIG_SENSOR);
    geometry->slopes = 0;
    for (int i = 0; i < count; i++) {
        geometry->sensors[i].first_slope = geometry->slopes;
        geometry->slopes += geometry->sensors[i].slopes;
        hashes[i] = geometry->sensors[i].hash;
    }
    geometry->hash = geometry_hash_joined(hashes, count);
    return geometry->slopes <= MAX_SLOPES ||
           error_input(error, "the sensors have %d slopes in all, but aortc takes at most %d",
                       geometry->slopes, MAX_SLOPES);
}

bool sensors_check_ready(const struct setup *setup, struct error *error)
{
    for (int sensor = 0; sensor < config_device_count(setup->config, CONFIG_SENSOR); sensor++) {
        struct sensor_layout layout = setup->geometry.sensors[sensor].layout;
        if (sensor_methods[layout.method].needs_image && layout.box_count > 0 &&
            !setup->parts[PARAMETER_CORRELATION_IMAGE][sensor].values)
            return error_input(error,
                               "correlation has no image to look for; run `aortc calibrate "
                               "reference`, or name one in %s.correlation_image",
                               config_section(setup->config, CONFIG_SENSOR, sensor));
    }
    return true;
}

static int largest_box(const struct array *table)
{
    int pixels = 0;
    for (int row = 0; row < boxes_count(table); row++)
        pixels = GREATER(pixels, boxes_row(table, row).width * boxes_row(table, row).height);
    return pixels;
}

static double rms_gain(const struct array *flat_field)
{
    double squares = 0, lit = 0;
    for (size_t i = 0; flat_field->values && i < array_count(flat_field); i++) {
        squares += pow(flat_field->values[i], 2);
        lit += flat_field->values[i] != 0;
    }
    return lit ? sqrt(squares / lit) : 1;
}

/* What noise alone hardly ever gives a box, or a pyramid's mean place: five standard deviations
 * above the mean of the clipped pixels' sum, and room for the one pixel that a high threshold lets
 * through. */
static double noise_flux(const struct setup *setup, int sensor, double noise, double threshold)
{
    struct sensor_layout layout = setup->geometry.sensors[sensor].layout;
    bool pyramid = sensor_is_pyramid(layout.method);
    double pixels =
        pyramid ? layout.box_count : largest_box(&setup->parts[PARAMETER_BOXES][sensor]);
    noise *= rms_gain(&setup->parts[PARAMETER_FLAT_FIELD][sensor]);
    if (!(noise > 0) || pixels == 0)
        return 0;
    double cut = threshold / noise;
    double above = erfc(cut / M_SQRT2) / 2, density = exp(-cut * cut / 2) / sqrt(2 * M_PI);
    double mean = density - cut * above;
    double variance = fmax((1 + cut * cut) * above - cut * density - mean * mean, 0);
    double flux = noise * (pixels * mean + 5 * sqrt(pixels * variance) + 2);
    return fmin(flux / (pyramid ? sensor_place_count(layout) : 1), FLT_MAX);
}

struct sensor_levels sensors_levels(const struct setup *setup, int sensor)
{
    const struct config *config = setup->config;
    const char *section = config_section(config, CONFIG_SENSOR, sensor);
    double threshold = config_number(config, CONFIG_KEY(section, "threshold"));
    double noise = config_number(config, CONFIG_KEY(section, "noise"));
    return (struct sensor_levels){
        .threshold = (float)threshold,
        .min_flux = fmax(config_number(config, CONFIG_KEY(section, "min_flux")),
                         noise_flux(setup, sensor, noise, threshold)),
        .noise = config_text(config, CONFIG_KEY(section, "noise")) ? fmax(noise, FLT_MIN) : 0,
        .relative = config_number(config, CONFIG_KEY(section, "relative_threshold")),
        .brightest = config_integer(config, CONFIG_KEY(section, "brightest")),
        .search = config_integer(config, CONFIG_KEY(section, "search")),
    };
}
