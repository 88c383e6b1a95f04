#include "rtc/parameters/offloads.h"

#include <math.h>
#include <string.h>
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

static bool is_mount(const struct config *config, int mirror)
{
    return mirror != NONE && config_switch(config, key_of(config, mirror, "mount").text);
}

static bool goes_round(const struct config *config, int mirror)
{
    int at = receiver_of(config, mirror);
    for (int hops = 0; at != NONE && at != mirror && hops < MAX_MIRRORS; hops++)
        at = receiver_of(config, at);
    return at == mirror;
}

static bool refuse(const struct config *config, int mirror, const char *key, const char *why,
                   struct error *error)
{
    error_input(error, "%s", why);
    return config_blame(config, key_of(config, mirror, key).text, error);
}

static bool check_unused(const struct config *config, int mirror, struct error *error)
{
    static const char *const details[] = {"offload_rate", "offload_matrix"};
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (given(config, mirror, details[i]))
            return refuse(config, mirror, details[i],
                          "has no effect without offload_to; add that or leave this out", error);
    return true;
}

static bool check_route(const struct setup *setup, int mirror, struct error *error)
{
    const struct config *config = setup->config;
    int receiver = receiver_of(config, mirror);
    if (receiver == NONE)
        return refuse(config, mirror, "offload_to",
                      "there is no such mirror; give the NAME of another [mirror.NAME]", error);
    if (goes_round(config, mirror))
        return refuse(config, mirror, "offload_to",
                      "the offloading comes back to this mirror; let the last one keep it", error);
    const struct array *matrix = &setup->parts[PARAMETER_OFFLOAD_MATRIX][mirror];
    size_t rows = array_count(matrix) / setup->geometry.mirrors[mirror].actuators;
    int needed = setup->geometry.mirrors[receiver].actuators;
    if (!matrix->values || rows == (size_t)needed)
        return true;
    error_input(error, "it has %zu rows, but needs one for each of the %d actuators of [%s]", rows,
                needed, config_section(config, CONFIG_MIRROR, receiver));
    return config_blame(config, key_of(config, mirror, "offload_matrix").text, error);
}

static bool check_not_mount(const struct config *config, int mirror, struct error *error)
{
    static const char *const details[] = {"mount_period", "mount_response", "mount_rotation_deg"};
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (config_written(config, key_of(config, mirror, details[i]).text))
            return refuse(config, mirror, details[i],
                          "has no effect without mount = on; add that or leave this out", error);
    return true;
}

static bool check_mount(const struct setup *setup, int mirror, struct error *error)
{
    const struct config *config = setup->config;
    bool receives = false;
    for (int i = 0; i < config_device_count(config, CONFIG_MIRROR); i++)
        receives |= receiver_of(config, i) == mirror;
    if (given(config, mirror, "offload_to"))
        return refuse(config, mirror, "offload_to",
                      "a mount keeps what it is given; leave this out", error);
    if (config_written(config, key_of(config, mirror, "park").text))
        return refuse(config, mirror, "park", "a mount is never parked; leave this out", error);
    if (!receives)
        return refuse(config, mirror, "mount",
                      "nothing would move it; name it as another mirror's offload_to", error);
    int axes = setup->geometry.mirrors[mirror].actuators;
    if (axes <= MAX_MOUNT_AXES)
        return true;
    error_input(error, "a mount has at most %d actuators, not %d", MAX_MOUNT_AXES, axes);
    return config_blame(config, key_of(config, mirror, "mount").text, error);
}

bool offloads_check(const struct setup *setup, struct error *error)
{
    for (int i = 0; i < config_device_count(setup->config, CONFIG_MIRROR); i++)
        if (!(is_mount(setup->config, i) ? check_mount(setup, i, error)
                                         : check_not_mount(setup->config, i, error)) ||
            !(given(setup->config, i, "offload_to") ? check_route(setup, i, error)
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
                                       setup->parts[PARAMETER_OFFLOAD_MATRIX][i].values,
                                       is_mount(setup->config, receiver)};
    }
    return spec;
}

static double number(const struct config *config, int mirror, const char *key)
{
    return config_number(config, key_of(config, mirror, key).text);
}

void offloads_settings(const struct config *config, struct loop_settings *settings)
{
    for (int i = 0; i < config_device_count(config, CONFIG_MIRROR); i++) {
        double angle = number(config, i, "mount_rotation_deg") * M_PI / 180;
        settings->offload_rates[i] = (float)number(config, i, "offload_rate");
        settings->mounts[i] = (struct mount_settings){
            (int)number(config, i, "mount_period"), (float)number(config, i, "mount_response"),
            (float)cos(angle), (float)sin(angle),
            config_switch(config, key_of(config, i, "mount_home").text)};
    }
}

bool offloads_take_from_set(const struct config *config, const struct config_key *key)
{
    for (int i = 0; i < config_device_count(config, CONFIG_MIRROR); i++) {
        if (strcmp(key->section, config_section(config, CONFIG_MIRROR, i)) != 0)
            continue;
        if (strcmp(key->name, "offload_matrix") == 0)
            return is_mount(config, receiver_of(config, i));
        return strcmp(key->name, "mount_response") != 0 || is_mount(config, i);
    }
    return true;
}

static bool lacks_matrix(const struct config *config, bool to_mount)
{
    for (int i = 0; i < config_device_count(config, CONFIG_MIRROR); i++)
        if (given(config, i, "offload_to") &&
            !config_text(config, key_of(config, i, "offload_matrix").text) &&
            is_mount(config, receiver_of(config, i)) == to_mount)
            return true;
    return false;
}

bool offloads_need_interaction(const struct config *config)
{
    return lacks_matrix(config, false);
}

bool offloads_wait(const struct config *config, struct error *warning)
{
    bool waits = offloads_need_interaction(config) && !config_text(config, "control.interaction");
    if (waits)
        error_format(warning, ERROR_INPUT,
                     "nothing is offloaded without an interaction matrix; run `aortc calibrate "
                     "all`, or name control.interaction or an offload_matrix");
    else if ((waits = lacks_matrix(config, true)))
        error_format(
            warning, ERROR_INPUT,
            "nothing is offloaded to a mount whose axes are not known; close the loop on a "
            "star and run `aortc calibrate mount`, or name an offload_matrix");
    return waits;
}
