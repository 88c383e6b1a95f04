/* What a configuration holds. For this folder alone. */
#pragma once

#include "config/config.h"
#include "config/ini.h"

#define MAX_KEYS 1024 /* the table's, the drivers' and the offsets' */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

struct setting {
    struct config_value value;
    const struct ini_entry *entry; /* NULL if left out */
    bool changed;                  /* from what the entry or the default says */
    bool fresh;                    /* committed since this configuration was copied */
    struct config_stamp stamp;
};

/* A key of its own, which gets another name when it has no value and one is needed. */
struct offset {
    char full_name[CONFIG_NAME_BYTES];
    struct config_key *key; /* or NULL while it was never used */
};

/* Of one kind of device, in order. */
struct sections {
    int count;
    char names[MAX_DEVICES][INI_MAX_NAME + 1];
};

struct config {
    char path[PATH_MAX];
    struct ini ini;
    struct sections sections[CONFIG_KINDS];
    size_t count;
    struct config_key keys[MAX_KEYS];
    struct offset offsets[MAX_OFFSETS];
    struct setting settings[]; /* MAX_KEYS of them; fewer in a copy, which can gain only offsets */
};

int config_index_of(const struct config *config, const char *known); /* or aborts */

/* Gives a key its entry's value, or its default. */
bool config_convert_entry(struct config *config, size_t index, struct error *error);

/* Whether a user may give this name to a device or an offset. */
bool config_is_name(const char *name);

/* As config_blame(), for a line of the file or an override. */
bool config_blame_entry(const struct config *config, const struct ini_entry *entry,
                        struct error *error);

/* Lists the devices' sections, and refuses a section that does not exist. */
bool sections_find(struct config *config, struct error *error);

/* Refuses a name that an offset cannot have. */
bool offsets_check_name(const char *name, struct error *error);

/* The key of the offset of this name, or else an unused one that gets the name. */
struct config_key *offsets_claim(struct config *config, const char *name, struct error *error);
