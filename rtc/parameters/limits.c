#include "rtc/parameters/limits.h"

#include "rtc/parameters/sources.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One mirror's limits, while they are being made. */
struct rules {
    const struct setup *setup;
    int mirror, actuators;
    const char *section;
    struct guard_limits limits;
};

typedef bool rules_step(struct rules *rules, struct error *error);

static const struct array *array_of(const struct rules *rules, enum parameter_kind kind)
{
    return &rules->setup->parts[kind][rules->mirror];
}

static bool given(const struct rules *rules, const char *key)
{
    return config_given(rules->setup->config, CONFIG_KEY(rules->section, key));
}

static double number_or(const struct rules *rules, const char *key, double otherwise)
{
    return given(rules, key) ? config_number(rules->setup->config, CONFIG_KEY(rules->section, key))
                             : otherwise;
}

static bool blame(const struct rules *rules, const char *key, struct error *error)
{
    return config_blame(rules->setup->config, CONFIG_KEY(rules->section, key), error);
}

static bool require(const struct rules *rules, const char *key, struct error *error)
{
    const struct aortc_mirror_driver *driver = rules->setup->devices.mirrors[rules->mirror].driver;
    if (driver->has_default_limits || given(rules, key))
        return true;
    error_input(error,
                "missing; the %s driver moves real hardware, so it has no default: add "
                "\"%s = ...\" to [%s]",
                driver->name, key, rules->section);
    return blame(rules, key, error);
}

/* The driver would clip such a command where the guard and the law cannot see it. */
static bool check_device_range(const struct rules *rules, struct error *error)
{
    const struct mirror_device *mirror = &rules->setup->devices.mirrors[rules->mirror];
    struct device_range range = devices_mirror_range(mirror, rules->setup->config);
    bool too_low = rules->limits.min < range.min;
    if (!too_low && rules->limits.max <= range.max)
        return true;
    error_input(error,
                "is %.9g, but the %s driver, with these keys, takes commands from %.9g to %.9g; "
                "keep the limits within those",
                too_low ? rules->limits.min : rules->limits.max, mirror->driver->name, range.min,
                range.max);
    return blame(rules, too_low ? "min" : "max", error);
}

static bool add_numbers(struct rules *rules, struct error *error)
{
    struct guard_limits *limits = &rules->limits;
    if (!require(rules, "min", error) || !require(rules, "max", error))
        return false;
    limits->min = number_or(rules, "min", -1);
    limits->max = number_or(rules, "max", 1);
    limits->max_step = INFINITY;
    limits->mounts = config_switch(rules->setup->config, CONFIG_KEY(rules->section, "mount"));
    if (!guard_check_limits(limits, error))
        return blame(rules, given(rules, "max") ? "max" : "min", error);
    if (!check_device_range(rules, error))
        return false;
    sources_note_number(rules->setup->config, CONFIG_KEY(rules->section, "min"), limits->min);
    sources_note_number(rules->setup->config, CONFIG_KEY(rules->section, "max"), limits->max);
    limits->max_step = number_or(rules, "max_step", INFINITY);
    return guard_check_limits(limits, error) || blame(rules, "max_step", error);
}

static bool add_ranges(struct rules *rules, struct error *error)
{
    const float *low = array_of(rules, PARAMETER_ACTUATOR_MIN)->values;
    const float *high = array_of(rules, PARAMETER_ACTUATOR_MAX)->values;
    if (low && !guard_set_ranges(&rules->limits, low, NULL, rules->actuators, error))
        return blame(rules, "actuator_min", error);
    if (high && !guard_set_ranges(&rules->limits, NULL, high, rules->actuators, error))
        return blame(rules, "actuator_max", error);
    return true;
}

static bool add_neighbours(struct rules *rules, struct error *error)
{
    const struct array *map = array_of(rules, PARAMETER_MAP);
    rules->limits.max_difference = number_or(rules, "max_difference", 0);
    if (map->values)
        return guard_set_map(&rules->limits, map->values, (int)map->shape[map->rank - 2],
                             (int)map->shape[map->rank - 1], rules->actuators, error) ||
               blame(rules, "map", error);
    if (rules->limits.max_difference == 0)
        return true;
    error_input(error, "needs %s.map to tell which actuators are neighbours; add that",
                rules->section);
    return blame(rules, "max_difference", error);
}

static bool add_disabled(struct rules *rules, struct error *error)
{
    const float *park = array_of(rules, PARAMETER_PARK)->values;
    const float *held = park ? park : array_of(rules, PARAMETER_FLAT)->values;
    bool listed[MAX_ACTUATORS] = {false};
    config_actuators(rules->setup->config, CONFIG_KEY(rules->section, "disabled"), listed);
    for (int i = 0; i < MAX_ACTUATORS; i++) {
        if (listed[i] && i >= rules->actuators) {
            error_input(error, "there is no actuator %d: the mirror has %d, counted from 0", i,
                        rules->actuators);
            return blame(rules, "disabled", error);
        }
        if (listed[i])
            guard_disable(&rules->limits, i, held ? held[i] : 0, rules->actuators);
    }
    return true;
}

static bool add_slaves(struct rules *rules, struct error *error)
{
    const struct array *table = array_of(rules, PARAMETER_SLAVES);
    return !table->values ||
           guard_set_slaves(&rules->limits, table->values, array_count(table) / 3,
                            array_of(rules, PARAMETER_FLAT)->values, rules->actuators, error) ||
           blame(rules, "slaves", error);
}

static bool blame_shape(const struct rules *rules, enum parameter_kind kind, struct error *error)
{
    struct parameter_id id = {kind, rules->mirror};
    const struct config *config = rules->setup->config;
    error_format_prefix(error, "%s: ", parameter_path(config, id));
    return sources_blame(rules->setup, id, error);
}

static bool refuse_zeros(const struct rules *rules, struct error *error)
{
    struct error cause = *error;
    if (!rules->setup->running) {
        error_input(error, "left out, it is zero, and then %s; name a flat", cause.text);
        return blame(rules, "flat", error);
    }
    error_input(error, "without a flat it is zero, and then %s", cause.text);
    return sources_blame(rules->setup, (struct parameter_id){PARAMETER_FLAT, rules->mirror}, error);
}

static bool check_shapes(struct rules *rules, struct error *error)
{
    const float *flat = array_of(rules, PARAMETER_FLAT)->values,
                *park = array_of(rules, PARAMETER_PARK)->values;
    if (!guard_check_shape(&rules->limits, flat, rules->actuators, error))
        return flat ? blame_shape(rules, PARAMETER_FLAT, error) : refuse_zeros(rules, error);
    return !park || guard_check_park(&rules->limits, park, rules->actuators, error) ||
           blame_shape(rules, PARAMETER_PARK, error);
}

static bool add_all(struct rules *rules, struct error *error)
{
    /* Checked once before actuators are disabled, since they keep a value from these shapes. */
    if (!require(rules, "flat", error) || !add_numbers(rules, error) || !add_ranges(rules, error) ||
        !check_shapes(rules, error))
        return false;
    rules->limits.max_sum = number_or(rules, "max_sum", 0);
    return add_disabled(rules, error) && add_slaves(rules, error) && add_neighbours(rules, error) &&
           check_shapes(rules, error);
}

static bool check_again(struct rules *rules, struct error *error)
{
    guard_split(&rules->setup->geometry.limits, rules->mirror, &rules->limits);
    if (rules->setup->devices.mirrors[rules->mirror].driver->has_default_limits ||
        array_of(rules, PARAMETER_FLAT)->values)
        return check_shapes(rules, error);
    error_input(error, "this mirror cannot do without a flat; name one in the configuration, or "
                       "use a calibration set that has one");
    return sources_blame(rules->setup, (struct parameter_id){PARAMETER_FLAT, rules->mirror}, error);
}

static bool keep(struct guard_limits *joined, const struct rules *rules, struct error *error)
{
    if (rules->setup->devices.mirror_count > 1)
        return guard_join(joined, &rules->limits, rules->section, rules->actuators, error) ||
               blame(rules, "slaves", error);
    *joined = rules->limits;
    return true;
}

/* Takes the step for each mirror, from empty limits. `joined` may be NULL. */
static bool for_each_mirror(const struct setup *setup, rules_step *step,
                            struct guard_limits *joined, struct error *error)
{
    struct rules *rules = malloc(sizeof *rules);
    bool going = rules || error_no_memory(error);
    for (int i = 0; going && i < setup->devices.mirror_count; i++) {
        memset(rules, 0, sizeof *rules);
        rules->setup = setup;
        rules->mirror = i;
        rules->actuators = setup->geometry.mirrors[i].actuators;
        rules->section = config_section(setup->config, CONFIG_MIRROR, i);
        going = step(rules, error) && (!joined || keep(joined, rules, error));
    }
    free(rules);
    return going;
}

bool limits_begin(struct setup *setup, struct error *error)
{
    return for_each_mirror(setup, add_numbers, NULL, error);
}

bool limits_complete(struct setup *setup, struct error *error)
{
    return for_each_mirror(setup, add_all, &setup->geometry.limits, error);
}

bool limits_check_shapes(const struct setup *setup, struct error *error)
{
    return for_each_mirror(setup, check_again, NULL, error);
}
