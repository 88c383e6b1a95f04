/* The syntax of an INI file: from its bytes to sections, keys and values with their lines. */
#pragma once

#include "base/core/error.h"

#include <stddef.h>

#define INI_MAX_BYTES (256 << 10)
#define INI_MAX_ENTRIES 512
#define INI_MAX_NAME 63
#define INI_MAX_VALUE 900 /* with its key, within iniparser's line of 1022 */

struct ini_entry {
    int line;
    char section[INI_MAX_NAME + 1]; /* names are in lower case */
    char key[INI_MAX_NAME + 1];     /* "" for a section's heading */
    char *value;
};

struct ini {
    size_t count;
    struct ini_entry entries[INI_MAX_ENTRIES]; /* in the order of the file */
};

/* `ini` starts zeroed, and needs ini_clear() even after a failure. */
bool ini_read(struct ini *ini, const char *path, struct error *error);

/* Adds "section.key=value" as an entry of line 0, in place of an earlier one for that key. */
bool ini_override(struct ini *ini, const char *assignment, struct error *error);

/* The index of a key's entry, or -1. A driver may have spelt the key with capitals. */
int ini_find(const struct ini *ini, const char *section, const char *key);

void ini_clear(struct ini *ini);
