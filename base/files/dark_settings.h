/* The camera's settings that a dark was taken with, which its file keeps in CARD_CAMERA. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Lines of "key = value": those of a camera's keys whose names speak of
 * exposure, gain, format and the like. `configuration` is config_dump()'s text. The caller frees
 * the result; NULL if out of memory. */
char *dark_settings_of(const char *configuration, const char *camera);

/* Whether two such texts differ. If so `change` receives the first difference, in words. */
bool dark_settings_differ(const char *saved, const char *now, char *change, size_t room);
