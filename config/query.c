/* Reading the values of a configuration that has been loaded. */
#include "config/internal.h"
#include "config/value.h"

#include <stdio.h>
#include <stdlib.h>

const char *config_path(const struct config *config)
{
    return config->path;
}

const struct config_key *config_all_keys(const struct config *config, size_t *count)
{
    *count = config->count;
    return config->keys;
}

bool config_given(const struct config *config, const char *name)
{
    const struct setting *setting = &config->settings[config_index_of(config, name)];
    return (setting->entry || setting->changed) && *setting->value.text && !setting->value.unset;
}

bool config_written(const struct config *config, const char *name)
{
    const struct ini_entry *entry = config->settings[config_index_of(config, name)].entry;
    return entry && *entry->value;
}

const char *config_in_file(const struct config *config, const char *name)
{
    const struct ini_entry *entry = config->settings[config_index_of(config, name)].entry;
    return entry && entry->line && *entry->value ? entry->value : NULL;
}

const char *config_text(const struct config *config, const char *name)
{
    const char *text = config->settings[config_index_of(config, name)].value.text;
    return *text ? text : NULL;
}

double config_number(const struct config *config, const char *name)
{
    return config->settings[config_index_of(config, name)].value.number;
}

const struct config_value *config_value_of(const struct config *config,
                                           const struct config_key *key)
{
    return &config->settings[key - config->keys].value;
}

int config_integer(const struct config *config, const char *name)
{
    return (int)config_number(config, name);
}

bool config_switch(const struct config *config, const char *name)
{
    return config_number(config, name) != 0;
}

int config_cores(const struct config *config, const char *name, int cores[CONFIG_MAX_CORES])
{
    struct error unused; /* the list was checked when it was read */
    int index = config_index_of(config, name);
    return value_cores(&config->keys[index], config->settings[index].value.text, cores, &unused);
}

void config_actuators(const struct config *config, const char *name, bool listed[MAX_ACTUATORS])
{
    struct error unused; /* likewise */
    int index = config_index_of(config, name);
    value_actuators(&config->keys[index], config->settings[index].value.text, listed, &unused);
}

char *config_dump(const struct config *config)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    for (size_t i = 0; i < config->count; i++)
        if (*config->settings[i].value.text && !config->keys[i].hidden)
            fprintf(stream, "%s.%s = %s\n", config->keys[i].section, config->keys[i].name,
                    config->settings[i].value.text);
    bool failed = ferror(stream);
    if (fclose(stream) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
