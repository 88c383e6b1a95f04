/* Reads "bench.ini" in the working folder as the service does, for a camera driver with the key
 * `listen` and a mirror driver with `serial` and a live `delay`. */
#pragma once

#include "config/config.h"

#define CAMERA "[camera]\ndriver = udp\nlisten = here\n" /* three lines; all that is required */

/* `override` may be NULL. */
struct config *configs_load(const char *override, struct error *error);

/* These first write `text` to the file, unless it is NULL. */
struct config *configs_accept(const char *text, const char *override);

/* The error is one of input, and its text contains `message`. */
void configs_refuse(const char *text, const char *override, const char *message);

void configs_assert_value(const char *text, const char *override, const char *key,
                          const char *expected);

/* The absolute path of a name in the working folder; it holds until the next call. */
const char *configs_path(const char *name);
