/* The keys of [offset], whose names are the user's. */
#include "config/internal.h"

#include <stdio.h>
#include <string.h>

#define SECTION "offset."

bool offsets_check_name(const char *name, struct error *error)
{
    if (config_is_name(name))
        return true;
    return error_input(error,
                       "name an offset with 1 to %d letters, digits, _ and -, as in offset.focus",
                       CONFIG_LONGEST_NAME);
}

static int find_channel(const struct config *config, const char *name)
{
    for (int channel = 0; channel < MAX_OFFSETS; channel++)
        if (config->offsets[channel].key && !strcmp(config->offsets[channel].key->name, name))
            return channel;
    return -1;
}

static struct offset *find_unused(struct config *config)
{
    for (struct offset *offset = config->offsets; offset < config->offsets + MAX_OFFSETS;
         offset++) {
        if (!offset->key && config->count < MAX_KEYS)
            offset->key = &config->keys[config->count++];
        if (offset->key && !*config->settings[offset->key - config->keys].value.text)
            return offset;
    }
    return NULL;
}

struct config_key *offsets_claim(struct config *config, const char *name, struct error *error)
{
    int channel = find_channel(config, name);
    if (channel >= 0)
        return config->offsets[channel].key;
    struct offset *offset = find_unused(config);
    if (!offset) {
        error_input(error, "there is room for %d offsets; take one away with an empty value",
                    MAX_OFFSETS);
        return NULL;
    }
    snprintf(offset->full_name, sizeof offset->full_name, SECTION "%.*s", CONFIG_LONGEST_NAME,
             name);
    *offset->key = *config_find(config, SECTION CONFIG_ANY_NAME, error);
    offset->key->name = offset->full_name + strlen(SECTION);
    return offset->key;
}

const char *config_offset_name(const struct config *config, int channel)
{
    const struct offset *offset = &config->offsets[channel];
    return offset->key ? offset->full_name : SECTION CONFIG_ANY_NAME;
}

bool config_place_offset(struct config *config, struct config_change *change, int *channel,
                         struct error *error)
{
    const char *name = change->name + strlen(SECTION);
    if (*change->value.text && !offsets_claim(config, name, error))
        return false;
    *channel = find_channel(config, name);
    change->key = config_find(config, change->name, error);
    return true;
}
