/* What a configuration holds. For this folder alone. */
#pragma once

#include "config/config.h"
#include "config/ini.h"

#define MAX_KEYS 256 /* the table's, the drivers' and the offsets' */

struct setting {
    struct config_value value;
    const struct ini_entry *entry; /* NULL if left out, or once changed */
    bool changed;
};

/* A key of its own, which gets another name when it has no value and one is needed. */
struct offset {
    char full_name[CONFIG_NAME_BYTES];
    struct config_key *key; /* or NULL while it was never used */
};

struct config {
    char path[PATH_MAX];
    struct ini ini;
    size_t count;
    struct config_key keys[MAX_KEYS];
    struct setting settings[MAX_KEYS];
    struct offset offsets[MAX_OFFSETS];
};

/* Refuses a name that an offset cannot have. */
bool offsets_check_name(const char *name, struct error *error);

/* The key of the offset of this name, or else an unused one that gets the name. */
struct config_key *offsets_claim(struct config *config, const char *name, struct error *error);
