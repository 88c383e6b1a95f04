/* Changes to a configuration, and copies on which to prepare them. */
#include "config/store.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void config_commit(struct config *config, const struct config_change *change)
{
    struct setting *setting = &config->settings[change->key - config->keys];
    setting->value = change->value;
    setting->changed = setting->fresh = true;
}

bool config_revert(struct config *config, const char *name, struct error *error)
{
    int index = config_index_of(config, name);
    config->settings[index] = (struct setting){.fresh = true};
    return config_convert_entry(config, index, error);
}

/* What pointed into the original points into the copy. */
static void *moved(const void *pointer, const struct config *from, struct config *to)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)from;
    return offset < sizeof *from ? (char *)to + offset : (void *)pointer;
}

static bool copy_ini(struct ini *to, const struct ini *from)
{
    for (; to->count < from->count; to->count++) {
        struct ini_entry *entry = &to->entries[to->count];
        *entry = from->entries[to->count];
        if (entry->value && !(entry->value = strdup(entry->value)))
            return false;
    }
    return true;
}

static void copy_keys(struct config *to, const struct config *from)
{
    for (to->count = 0; to->count < from->count; to->count++) {
        struct config_key *key = &to->keys[to->count];
        *key = from->keys[to->count];
        key->section = moved(key->section, from, to);
        key->name = moved(key->name, from, to);
        struct setting *setting = &to->settings[to->count];
        *setting = from->settings[to->count];
        setting->entry = moved(setting->entry, from, to);
        setting->fresh = false;
    }
    for (int channel = 0; channel < MAX_OFFSETS; channel++) {
        to->offsets[channel] = from->offsets[channel];
        to->offsets[channel].key = moved(from->offsets[channel].key, from, to);
    }
}

struct config *config_copy(const struct config *config, struct error *error)
{
    struct config *copy = calloc(1, sizeof *copy);
    if (!copy || !copy_ini(&copy->ini, &config->ini)) {
        config_free(copy);
        error_no_memory(error);
        return NULL;
    }
    memcpy(copy->path, config->path, sizeof copy->path);
    memcpy(copy->sections, config->sections, sizeof copy->sections);
    copy_keys(copy, config);
    return copy;
}

static void copy_value(struct setting *to, const struct setting *from)
{
    to->value = from->value;
    to->changed = from->changed;
}

void config_catch_up(struct config *copy, const struct config *original)
{
    for (size_t i = 0; i < copy->count; i++)
        if (!copy->settings[i].fresh)
            copy_value(&copy->settings[i], &original->settings[i]);
}

void config_merge(struct config *original, const struct config *copy)
{
    for (size_t i = 0; i < copy->count; i++)
        if (copy->settings[i].fresh)
            copy_value(&original->settings[i], &copy->settings[i]);
}

bool config_is_fresh(const struct config *copy, const struct config_key *key)
{
    return copy->settings[key - copy->keys].fresh;
}
