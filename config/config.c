#include "config/config.h"

#include "config/internal.h"
#include "config/suggest.h"
#include "config/value.h"

#include <ctype.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* No plugin can have had these names. It may have had any other before the table did. */
static const char *const reserved[CONFIG_KINDS] = {
    [CONFIG_CAMERA] = " driver width height timeout_ms saturation match lag_ms core ",
    [CONFIG_MIRROR] = " driver actuators min max max_step max_difference max_sum disabled ramp_ms "
                      "offload_to offload_rate flat park actuator_min actuator_max map slaves "
                      "offload_matrix disturbance ",
};

static bool gives_way(const struct config_key *key)
{
    char word[CONFIG_NAME_BYTES];
    snprintf(word, sizeof word, " %s ", key->name);
    enum config_kind kind = config_kind_of(key->section);
    return !key->of_driver && kind != CONFIG_KINDS && reserved[kind] &&
           !strstr(reserved[kind], word);
}

/* The program means its own key by a name, and a user the driver's that hides it. */
enum asker { FOR_PROGRAM, FOR_USER };

static int find_key(const struct config *config, const char *section, const char *name,
                    enum asker asker)
{
    for (size_t i = 0; i < config->count; i++)
        if (!strcasecmp(config->keys[i].section, section) &&
            !strcasecmp(config->keys[i].name, name) &&
            !(asker == FOR_USER && config->keys[i].hidden))
            return (int)i;
    return -1;
}

/* A "section.key" in lower case and in two parts. Without a dot the section is "". */
struct name {
    char text[CONFIG_NAME_BYTES];
    const char *section, *key;
};

static int find_name(const struct config *config, const char *typed, struct name *name,
                     enum asker asker)
{
    snprintf(name->text, sizeof name->text, "%s", typed);
    for (char *letter = name->text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    char *dot = strrchr(name->text, '.');
    if (dot)
        *dot = '\0';
    name->section = dot ? name->text : "";
    name->key = dot ? dot + 1 : name->text;
    return find_key(config, name->section, name->key, asker);
}

int config_index_of(const struct config *config, const char *known)
{
    struct name name;
    int index = find_name(config, known, &name, FOR_PROGRAM);
    if (index < 0) {
        fprintf(stderr, "aortc: bug: there is no key %s\n", known);
        abort();
    }
    return index;
}

bool config_blame_entry(const struct config *config, const struct ini_entry *entry,
                        struct error *error)
{
    if (!entry->line)
        return error_prefix(error, "--set %s.%s: ", entry->section, entry->key);
    if (!*entry->key)
        return error_prefix(error, "%s:%d: ", config->path, entry->line);
    return error_prefix(error, "%s:%d: %s.%s: ", config->path, entry->line, entry->section,
                        entry->key);
}

static bool blame_key(const struct config *config, size_t index, struct error *error)
{
    const struct config_key *key = &config->keys[index];
    const struct setting *setting = &config->settings[index];
    if (setting->changed)
        return error_prefix(error, "%s.%s: ", key->section, key->name);
    if (setting->entry)
        return config_blame_entry(config, setting->entry, error);
    return error_prefix(error, "%s: %s.%s: ", config->path, key->section, key->name);
}

static const struct ini_entry *find_entry(const struct ini *ini, const struct config_key *key)
{
    int index = ini_find(ini, key->section, key->name);
    return index < 0 ? NULL : &ini->entries[index];
}

/* Without an entry the value is the default, and is left alone if there is none. */
static bool convert_entry(const struct config *config, const struct config_key *key,
                          const struct ini_entry *entry, struct config_value *value,
                          struct error *error)
{
    if (!entry && !(key->fallback && *key->fallback))
        return true;
    char path[PATH_MAX];
    const char *folder =
        entry && !entry->line ? "." : dirname(memcpy(path, config->path, sizeof path));
    return value_convert(key, entry ? entry->value : key->fallback, folder, value, error);
}

bool config_convert_entry(struct config *config, size_t index, struct error *error)
{
    const struct config_key *key = &config->keys[index];
    const struct ini_entry *entry = key->hidden ? NULL : find_entry(&config->ini, key);
    config->settings[index].entry = entry;
    if (convert_entry(config, key, entry, &config->settings[index].value, error))
        return true;
    if (!entry && key->of_driver)
        error_prefix(error, "the default in its driver's table of keys is bad: ");
    return blame_key(config, index, error);
}

static bool add_key(struct config *config, const struct config_key *key, struct error *error)
{
    int other = find_key(config, key->section, key->name, FOR_USER);
    if (other >= 0 && !gives_way(&config->keys[other]))
        return error_input(error, "the driver declares %s.%s, which exists; it needs another name",
                           key->section, key->name);
    if (config->count == MAX_KEYS)
        return error_input(error, "the drivers declare too many keys; there is room for %d in all",
                           MAX_KEYS);
    if (other >= 0) {
        config->keys[other].hidden = true;
        config->settings[other] = (struct setting){0};
        config_convert_entry(config, other, error);
    }
    config->keys[config->count++] = *key;
    /* A bad value may yet turn out to be a driver's, so config_finish() judges it. */
    return config_convert_entry(config, config->count - 1, error) || gives_way(key);
}

static bool add_offsets(struct config *config, struct error *error)
{
    for (size_t i = 0; i < config->ini.count; i++) {
        const struct ini_entry *entry = &config->ini.entries[i];
        if (strcmp(entry->section, "offset") != 0 || !*entry->key || !*entry->value)
            continue;
        const struct config_key *key =
            offsets_check_name(entry->key, error) ? offsets_claim(config, entry->key, error) : NULL;
        if (!key)
            return config_blame_entry(config, entry, error);
        if (!config_convert_entry(config, key - config->keys, error))
            return false;
    }
    return true;
}

/* Any other could not be written in a file, or not be told from its section. */
static bool check_key_name(const char *name, struct error *error)
{
    size_t length = strspn(name, NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return (length <= INI_MAX_NAME && !name[length]) ||
           error_input(error,
                       "the driver declares the key \"%.100s\"; name it with up to %d letters, "
                       "digits, _ and -",
                       name, INI_MAX_NAME);
}

bool config_add_keys(struct config *config, const struct config_key *keys, size_t count,
                     struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct config_key key = keys[i];
        key.of_driver = true;
        if (!check_key_name(key.name, error) || !add_key(config, &key, error))
            return false;
    }
    return true;
}

/* The table's keys from `first` to `end` are one section's; each device gets its own copy. */
static bool add_section(struct config *config, size_t first, size_t end, struct error *error)
{
    enum config_kind kind = config_kind_of(config_keys[first].section);
    int copies = kind == CONFIG_KINDS ? 1 : config_device_count(config, kind);
    for (int device = 0; device < copies; device++)
        for (size_t i = first; i < end; i++) {
            struct config_key key = config_keys[i];
            if (kind != CONFIG_KINDS && !key.joint)
                key.section = config_section(config, kind, device);
            if ((!key.joint || device == copies - 1) && !add_key(config, &key, error))
                return false;
        }
    return true;
}

static bool add_table(struct config *config, struct error *error)
{
    for (size_t first = 0, end = 1; end <= config_key_count; end++) {
        if (end < config_key_count && !strcmp(config_keys[end].section, config_keys[first].section))
            continue;
        if (!add_section(config, first, end, error))
            return false;
        first = end;
    }
    return true;
}

/* With `like`, only keys that look like a mistyped one of that name. */
static bool check_unknown(const struct config *config, const char *like, struct error *error)
{
    for (size_t i = 0; i < config->ini.count; i++) {
        const struct ini_entry *entry = &config->ini.entries[i];
        if (!*entry->key || !strcmp(entry->section, "offset") ||
            find_key(config, entry->section, entry->key, FOR_USER) >= 0)
            continue;
        const struct config_key *meant =
            suggest_key(config->keys, config->count, entry->section, entry->key);
        if (like && !(meant && !strcmp(meant->name, like)))
            continue;
        suggest_for_key(config->keys, config->count, entry->section, entry->key, error);
        return config_blame_entry(config, entry, error);
    }
    return true;
}

static bool check_required(const struct config *config, struct error *error)
{
    for (size_t i = 0; i < config->count; i++) {
        const struct config_key *key = &config->keys[i];
        if (!key->required || config->settings[i].entry)
            continue;
        if (!check_unknown(config, key->name, error))
            return false;
        error_format(error, ERROR_INPUT, "missing; add \"%s = ...\" to [%s]%s%s", key->name,
                     key->section, key->help ? ": " : "", key->help ? key->help : "");
        return blame_key(config, i, error);
    }
    return true;
}

static bool read_into(struct config *config, const char *path, const char *const *overrides,
                      size_t override_count, struct error *error)
{
    snprintf(config->path, sizeof config->path, "%s", path);
    if (!ini_read(&config->ini, path, error))
        return false;
    for (size_t i = 0; i < override_count; i++)
        if (!ini_override(&config->ini, overrides[i], error))
            return false;
    return sections_find(config, error) && add_table(config, error) && add_offsets(config, error) &&
           check_required(config, error);
}

struct config *config_read(const char *path, const char *const *overrides, size_t override_count,
                           struct error *error)
{
    struct config *config = calloc(1, sizeof *config + MAX_KEYS * sizeof *config->settings);
    if (config ? read_into(config, path, overrides, override_count, error) : error_no_memory(error))
        return config;
    config_free(config);
    return NULL;
}

bool config_finish(struct config *config, struct error *error)
{
    for (size_t i = 0; i < config->count; i++)
        if (gives_way(&config->keys[i]) && !config_convert_entry(config, i, error))
            return false;
    /* A mistyped `driver` makes all that driver's keys unknown, so it comes first. */
    return check_unknown(config, "driver", error) && check_unknown(config, NULL, error) &&
           check_required(config, error);
}

void config_free(struct config *config)
{
    if (config)
        ini_clear(&config->ini);
    free(config);
}

const struct config_key *config_find(const struct config *config, const char *name,
                                     struct error *error)
{
    struct name parts;
    int index = find_name(config, name, &parts, FOR_USER);
    if (index >= 0)
        return &config->keys[index];
    if (strcmp(parts.section, "offset") != 0)
        suggest_for_key(config->keys, config->count, parts.section, parts.key, error);
    else if (offsets_check_name(parts.key, error))
        return &config->keys[config_index_of(config, "offset." CONFIG_ANY_NAME)];
    error_format_prefix(error, "%.100s: ", name);
    return NULL;
}

void config_format_prefix(const struct config *config, const char *name, struct error *error)
{
    blame_key(config, config_index_of(config, name), error);
}

bool config_propose(const struct config *config, const char *name, const char *text,
                    struct config_change *change, struct error *error)
{
    const struct config_key *key = change->key = config_find(config, name, error);
    if (!key)
        return false;
    struct name parts;
    find_name(config, name, &parts, FOR_USER);
    snprintf(change->name, sizeof change->name, "%.63s.%.63s", parts.section, parts.key);
    if (!strcmp(key->section, "offset") && !offsets_check_name(parts.key, error))
        return false;
    if (!key->live)
        return error_input(error, "%s.%s: cannot change while running; edit %s and start again",
                           key->section, key->name, config->path);
    bool unsets = !*text && !key->required;
    change->value = (struct config_value){0};
    bool converted = unsets ? convert_entry(config, key, NULL, &change->value, error)
                            : value_convert(key, text, ".", &change->value, error);
    change->value.unset = unsets;
    return converted || error_prefix(error, "%s: ", change->name);
}
