#include "rtc/control/limits.h"

#include "rtc/control/sources.h"

static bool add_ranges(struct setup *setup, struct error *error)
{
    const float *low = setup->parts[ROLE_ACTUATOR_MIN][0].values;
    const float *high = setup->parts[ROLE_ACTUATOR_MAX][0].values;
    struct geometry *geometry = &setup->geometry;
    if (low && !guard_set_ranges(&geometry->limits, low, NULL, geometry->actuators, error))
        return config_blame(setup->config, "mirror.actuator_min", error);
    if (high && !guard_set_ranges(&geometry->limits, NULL, high, geometry->actuators, error))
        return config_blame(setup->config, "mirror.actuator_max", error);
    return true;
}

static bool add_neighbours(struct setup *setup, struct error *error)
{
    const struct array *map = &setup->parts[ROLE_MAP][0];
    struct geometry *geometry = &setup->geometry;
    geometry->limits.max_difference = config_number(setup->config, "mirror.max_difference");
    if (map->values)
        return guard_set_map(&geometry->limits, map->values, (int)map->shape[map->rank - 2],
                             (int)map->shape[map->rank - 1], geometry->actuators, error) ||
               config_blame(setup->config, "mirror.map", error);
    if (geometry->limits.max_difference == 0)
        return true;
    error_input(error, "needs mirror.map to tell which actuators are neighbours; add that");
    return config_blame(setup->config, "mirror.max_difference", error);
}

static bool add_disabled(struct setup *setup, struct error *error)
{
    const float *park = setup->arrays[ROLE_PARK].values, *flat = setup->arrays[ROLE_FLAT].values;
    const float *held = park ? park : flat;
    struct geometry *geometry = &setup->geometry;
    bool listed[MAX_ACTUATORS] = {false};
    config_actuators(setup->config, "mirror.disabled", listed);
    for (int i = 0; i < MAX_ACTUATORS; i++) {
        if (listed[i] && i >= geometry->actuators) {
            error_input(error, "there is no actuator %d: the mirror has %d, counted from 0", i,
                        geometry->actuators);
            return config_blame(setup->config, "mirror.disabled", error);
        }
        if (listed[i])
            guard_disable(&geometry->limits, i, held ? held[i] : 0, geometry->actuators);
    }
    return true;
}

static bool add_slaves(struct setup *setup, struct error *error)
{
    const struct array *table = &setup->parts[ROLE_SLAVES][0];
    return !table->values ||
           guard_set_slaves(&setup->geometry.limits, table->values, array_count(table) / 3,
                            setup->arrays[ROLE_FLAT].values, setup->geometry.actuators, error) ||
           config_blame(setup->config, "mirror.slaves", error);
}

static bool check_shapes(struct setup *setup, struct error *error)
{
    const struct geometry *geometry = &setup->geometry;
    if (setup->arrays[ROLE_FLAT].values ||
        guard_check_shape(&geometry->limits, NULL, geometry->actuators, error))
        return sources_check_shapes(setup, error);
    struct error cause = *error;
    error_input(error, "left out, it is zero, and then %s; name a flat", cause.text);
    return config_blame(setup->config, "mirror.flat", error);
}

bool limits_complete(struct setup *setup, struct error *error)
{
    /* Checked once before actuators are disabled, since they keep a value from these shapes. */
    if (!add_ranges(setup, error) || !check_shapes(setup, error))
        return false;
    setup->geometry.limits.max_sum = config_number(setup->config, "mirror.max_sum");
    return add_disabled(setup, error) && add_slaves(setup, error) && add_neighbours(setup, error) &&
           check_shapes(setup, error);
}
