#include "rtc/parameters/offloads.h"

#include <strings.h>

#define NONE (-1)

static struct config_name key_of(const struct config *config, int mirror, const char *key)
{
    return config_name(config_section(config, CONFIG_MIRROR, mirror), key);
}

static bool given(const struct config *config, int mirror, const char *key)
{
    return config_given(config, key_of(config, mirror, key).text);
}

/* It may be named with or without "mirror.". */
static int receiver_of(const struct config *config, int mirror)
{
    const char *name = config_text(config, key_of(config, mirror, "offload_to").text);
    for (int i = 0; name && i < config_device_count(config, CONFIG_MIRROR); i++)
        if (!strcasecmp(name, config_device_name(config, CONFIG_MIRROR, i)) ||
            !strcasecmp(name, config_section(config, CONFIG_MIRROR, i)))
            return i;
    return NONE;
}

static bool goes_round(const struct config *config, int mirror)
{
    int at = receiver_of(config, mirror);
    for (int hops = 0; at != NONE && at != mirror && hops < MAX_MIRRORS; hops++)
        at = receiver_of(config, at);
    return at == mirror;
}

static bool check_unused(const struct config *config, int mirror, struct error *error)
{
    static const char *const details[] = {"offload_rate", "offload_matrix"};
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (given(config, mirror, details[i])) {
            error_input(error, "has no effect without offload_to; add that or leave this out");
            return config_blame(config, key_of(config, mirror, details[i]).text, error);
        }
    return true;
}

static bool check_route(const struct setup *setup, int mirror, struct error *error)
{
    const struct config *config = setup->config;
    int receiver = receiver_of(config, mirror);
    if (receiver == NONE || goes_round(config, mirror)) {
        error_input(error, "%s",
                    receiver == NONE
                        ? "there is no such mirror; give the NAME of another [mirror.NAME]"
                        : "the offloading comes back to this mirror; let the last one keep it");
        return config_blame(config, key_of(config, mirror, "offload_to").text, error);
    }
    const struct array *matrix = &setup->parts[PARAMETER_OFFLOAD_MATRIX][mirror];
    size_t rows = array_count(matrix) / setup->geometry.mirrors[mirror].actuators;
    int needed = setup->geometry.mirrors[receiver].actuators;
    if (!matrix->values || rows == (size_t)needed)
        return true;
    error_input(error, "it has %zu rows, but needs one for each of the %d actuators of [%s]", rows,
                needed, config_section(config, CONFIG_MIRROR, receiver));
    return config_blame(config, key_of(config, mirror, "offload_matrix").text, error);
}

bool offloads_check(const struct setup *setup, struct error *error)
{
    for (int i = 0; i < config_device_count(setup->config, CONFIG_MIRROR); i++)
        if (!(given(setup->config, i, "offload_to") ? check_route(setup, i, error)
                                                    : check_unused(setup->config, i, error)))
            return false;
    return true;
}

struct offload_spec offloads_spec(const struct setup *setup)
{
    const struct geometry *geometry = &setup->geometry;
    struct offload_spec spec = {.slopes = geometry->slopes,
                                .actuators = geometry->actuators,
                                .interaction = setup->arrays[PARAMETER_INTERACTION].values};
    for (int i = 0; i < config_device_count(setup->config, CONFIG_MIRROR); i++) {
        int receiver = receiver_of(setup->config, i);
        if (receiver != NONE)
            spec.routes[spec.route_count++] =
                (struct offload_route){i, geometry->mirrors[i], geometry->mirrors[receiver],
                                       setup->parts[PARAMETER_OFFLOAD_MATRIX][i].values};
    }
    return spec;
}

bool offloads_need_interaction(const struct config *config)
{
    for (int i = 0; i < config_device_count(config, CONFIG_MIRROR); i++)
        if (given(config, i, "offload_to") && !given(config, i, "offload_matrix"))
            return true;
    return false;
}

bool offloads_wait(const struct config *config, struct error *warning)
{
    bool waits = offloads_need_interaction(config) && !config_text(config, "control.interaction");
    if (waits)
        error_format(warning, ERROR_INPUT,
                     "nothing is offloaded without an interaction matrix; run `aortc calibrate "
                     "all`, or name control.interaction or an offload_matrix");
    return waits;
}
