/* What to tell someone who typed a name that does not exist. */
#pragma once

#include "base/core/error.h"
#include "config/keys.h"

/* Start with `typed` alone, and offer it each name that there is. */
struct suggestion {
    const char *typed, *nearest; /* NULL while none is close */
    int distance;
};

void suggest_offer(struct suggestion *suggestion, const char *name);

/* For a word of the command line: its `kind`, "step", is listed by the help of `command`. False. */
bool suggest_refuse(const struct suggestion *suggestion, const char *kind, const char *command,
                    struct error *error);

/* The key that was probably meant, in this section or another; NULL if none is close. */
const struct config_key *suggest_key(const struct config_key *keys, size_t count,
                                     const char *section, const char *name);

/* These write an error with the nearest name, or else all the names that there are. */
void suggest_for_key(const struct config_key *keys, size_t count, const char *section,
                     const char *name, struct error *error);
bool suggest_check_section(const char *section, struct error *error); /* true for the table's */
