/* From a value's text to its meaning: strictly, and the same in every locale. */
#pragma once

#include "config/config.h"

/* Leaves one spelling for each value: 024 becomes 24, and "Yes" "on". A relative path starts from
 * `folder`. The error does not name the key. */
bool value_convert(const struct config_key *key, const char *text, const char *folder,
                   struct config_value *value, struct error *error);

/* Reads a list such as 4-7,10. Returns how many cores it has, or -1. */
int value_cores(const struct config_key *key, const char *text, int cores[CONFIG_MAX_CORES],
                struct error *error);

/* Reads a list such as 3,17-19, and marks its members in `listed` unless that is NULL. */
bool value_actuators(const struct config_key *key, const char *text, bool *listed,
                     struct error *error);

/* What a key takes, for people: "0 to 2", "fp32 or fp16". */
void value_describe(const struct config_key *key, char *text, size_t size);
