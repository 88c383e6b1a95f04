/* The sections of devices: [camera], [camera.NAME], and likewise for sensors and mirrors. */
#include "base/core/text.h"
#include "config/internal.h"
#include "config/suggest.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const char *maker; /* the key by which an override may add one */
} kinds[CONFIG_KINDS] = {{"camera", "driver"}, {"sensor", "type"}, {"mirror", "driver"}};

_Static_assert(MAX_CAMERAS == MAX_DEVICES && MAX_SENSORS == MAX_DEVICES &&
                   MAX_MIRRORS == MAX_DEVICES,
               "one limit serves all kinds");

bool config_is_name(const char *name)
{
    size_t length = strspn(name, NAME_CHARACTERS);
    return length > 0 && length <= CONFIG_LONGEST_NAME && !name[length];
}

enum config_kind config_kind_of(const char *section)
{
    size_t length = strcspn(section, ".");
    enum config_kind kind = 0;
    while (kind < CONFIG_KINDS &&
           (length != strlen(kinds[kind].name) || strncmp(section, kinds[kind].name, length) != 0))
        kind++;
    return kind;
}

int config_device_of(const struct config *config, const char *section)
{
    enum config_kind kind = config_kind_of(section);
    for (int i = 0; kind < CONFIG_KINDS && i < config->sections[kind].count; i++)
        if (strcmp(config->sections[kind].names[i], section) == 0)
            return i;
    return -1;
}

int config_device_count(const struct config *config, enum config_kind kind)
{
    return config->sections[kind].count;
}

const char *config_section(const struct config *config, enum config_kind kind, int device)
{
    return config->sections[kind].names[device];
}

const char *config_device_name(const struct config *config, enum config_kind kind, int device)
{
    const char *dot = strchr(config_section(config, kind, device), '.');
    return dot ? dot + 1 : "";
}

struct config_name config_name(const char *section, const char *key)
{
    struct config_name name;
    snprintf(name.text, sizeof name.text, "%.63s.%.63s", section, key);
    return name;
}

static bool is_joint(const struct ini_entry *entry)
{
    for (size_t i = 0; i < config_key_count; i++)
        if (config_keys[i].joint && !strcmp(config_keys[i].section, entry->section) &&
            !strcmp(config_keys[i].name, entry->key))
            return true;
    return false;
}

/* A plain [mirror] with nothing but keys for all mirrors together is not one of them. */
static bool holds_only_joint_keys(const struct ini *ini, const char *section)
{
    bool joint = false;
    for (const struct ini_entry *entry = ini->entries; entry < ini->entries + ini->count; entry++) {
        if (!*entry->key || strcmp(entry->section, section) != 0)
            continue;
        if (!is_joint(entry))
            return false;
        joint = true;
    }
    return joint;
}

static void add_section(struct config *config, enum config_kind kind, const char *name)
{
    struct sections *sections = &config->sections[kind];
    snprintf(sections->names[sections->count++], sizeof *sections->names, "%s%s%.*s",
             kinds[kind].name, *name ? "." : "", CONFIG_LONGEST_NAME, name);
}

static bool file_has(const struct config *config, enum config_kind kind)
{
    const struct sections *sections = &config->sections[kind];
    return sections->count > 0 && ini_find(&config->ini, sections->names[0], "") >= 0;
}

static bool take_entry(struct config *config, const struct ini_entry *entry, struct error *error)
{
    enum config_kind kind = config_kind_of(entry->section);
    if (kind == CONFIG_KINDS)
        return suggest_check_section(entry->section, error);
    if (config_device_of(config, entry->section) >= 0 ||
        holds_only_joint_keys(&config->ini, entry->section))
        return true;
    const char *kind_name = kinds[kind].name, *dot = strchr(entry->section, '.');
    if (dot && !config_is_name(dot + 1))
        return error_input(error, "name a %s with 1 to %d letters, digits, _ and -, as in [%s.a]",
                           kind_name, CONFIG_LONGEST_NAME, kind_name);
    if (!entry->line && file_has(config, kind) &&
        ini_find(&config->ini, entry->section, kinds[kind].maker) < 0)
        return error_input(error, "the file has no [%s]; name one that it has, such as [%s]",
                           entry->section, config_section(config, kind, 0));
    if (config->sections[kind].count == MAX_DEVICES)
        return error_input(error, "[%s] is one too many: aortc takes %d %ss", entry->section,
                           MAX_DEVICES, kind_name);
    add_section(config, kind, dot ? dot + 1 : "");
    return true;
}

bool sections_find(struct config *config, struct error *error)
{
    for (size_t i = 0; i < config->ini.count; i++)
        if (!take_entry(config, &config->ini.entries[i], error))
            return config_blame_entry(config, &config->ini.entries[i], error);
    int cameras = config->sections[CONFIG_CAMERA].count;
    if (cameras > 1 && config->sections[CONFIG_SENSOR].count == 0)
        for (int i = 0; i < cameras; i++) {
            char name[INI_MAX_NAME + 1];
            snprintf(name, sizeof name, "%s", config_device_name(config, CONFIG_CAMERA, i));
            add_section(config, CONFIG_SENSOR, name);
        }
    for (enum config_kind kind = 0; kind < CONFIG_KINDS; kind++)
        if (config->sections[kind].count == 0)
            add_section(config, kind, "");
    return true;
}

int config_sensor_camera(const struct config *config, int sensor, struct error *error)
{
    struct config_name key = config_name(config_section(config, CONFIG_SENSOR, sensor), "camera");
    const char *named = config_text(config, key.text);
    const char *wanted = named ? named : config_device_name(config, CONFIG_SENSOR, sensor);
    int count = config_device_count(config, CONFIG_CAMERA);
    char list[MAX_DEVICES * (INI_MAX_NAME + 8)] = "";
    for (int i = 0; i < count; i++) {
        const char *section = config_section(config, CONFIG_CAMERA, i);
        if (!strcasecmp(wanted, config_device_name(config, CONFIG_CAMERA, i)))
            return i;
        text_append(list, sizeof list, "%s[%s]", i ? ", " : "", section);
    }
    int by_section = named ? config_device_of(config, named) : -1; /* "camera" is the plain one */
    if (by_section >= 0 && config_kind_of(named) == CONFIG_CAMERA)
        return by_section;
    if (!named && count == 1)
        return 0;
    if (named)
        error_input(error, "there is no camera \"%.100s\"; the sections are %s", named, list);
    else
        error_input(error, "missing; add \"camera = NAME\" to choose among %s", list);
    config_format_prefix(config, key.text, error);
    return -1;
}
