/* Changes to a configuration, and copies on which to prepare them. */
#include "config/internal.h"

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

static void copy_key(struct config *to, const struct config *from, size_t index)
{
    struct config_key *key = &to->keys[index];
    *key = from->keys[index];
    key->section = moved(key->section, from, to);
    key->name = moved(key->name, from, to);
    struct setting *setting = &to->settings[index];
    *setting = from->settings[index];
    setting->entry = moved(setting->entry, from, to);
    setting->fresh = false;
    to->count = GREATER(to->count, index + 1);
    for (int channel = 0; channel < MAX_OFFSETS; channel++)
        if (from->offsets[channel].key == &from->keys[index]) {
            to->offsets[channel] = from->offsets[channel];
            to->offsets[channel].key = key;
        }
}

struct config *config_copy(const struct config *config, struct error *error)
{
    struct config *copy =
        calloc(1, sizeof *copy + (config->count + MAX_OFFSETS) * sizeof *copy->settings);
    if (!copy || !copy_ini(&copy->ini, &config->ini)) {
        config_free(copy);
        error_no_memory(error);
        return NULL;
    }
    memcpy(copy->path, config->path, sizeof copy->path);
    memcpy(copy->sections, config->sections, sizeof copy->sections);
    config_catch_up(copy, config);
    return copy;
}

void config_catch_up(struct config *copy, const struct config *original)
{
    for (size_t i = 0; i < original->count; i++)
        if (!copy->settings[i].fresh)
            copy_key(copy, original, i);
}

/* Others read the keys themselves without a lock, so only an offset's is written. */
void config_merge(struct config *original, const struct config *copy, struct config_stamp stamp)
{
    for (size_t i = 0; i < copy->count; i++) {
        if (!copy->settings[i].fresh)
            continue;
        if (!strcmp(copy->keys[i].section, "offset"))
            copy_key(original, copy, i);
        original->settings[i].value = copy->settings[i].value;
        original->settings[i].changed = copy->settings[i].changed;
        original->settings[i].stamp = stamp;
    }
}

struct config_stamp config_stamp(const struct config *config, const char *name)
{
    const struct config_key *key = config_find(config, name, &(struct error){0});
    return key ? config->settings[key - config->keys].stamp : (struct config_stamp){0};
}

bool config_is_fresh(const struct config *copy, const struct config_key *key)
{
    return copy->settings[key - copy->keys].fresh;
}
