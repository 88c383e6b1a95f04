/* From an INI file to a setup, checked. */
#pragma once

#include "rtc/parameters/setup.h"
#include "rtc/rtc.h"

/* Opens no device, so the size and the actuator count must be known without.
 * `width` and `height` are those of frames that the caller will supply, or 0 to take the camera's.
 */
struct setup *setup_load(const struct rtc_options *options, int width, int height,
                         struct error *error);

/* For a setup that will never run: it does without a size that only the camera could tell. */
struct setup *setup_check(const struct rtc_options *options, struct error *error);

/* The same in two steps, for the service: the first takes the configuration over, and the second
 * opens the devices. */
struct setup *setup_begin(struct config *config, struct error *error);
bool setup_open(struct setup *setup, struct error *error);

/* Texts: what is amiss with the calibration in use. The caller releases the list. */
json_t *setup_warnings(const struct setup *setup);

/* Once a loop has them: frees the large arrays that its law does not need. */
void setup_free_consumed(struct setup *setup);

/* Frees what it holds, but for the devices. */
void setup_clear(struct setup *setup);

/* Closes open devices too. Takes NULL. */
void setup_free(struct setup *setup);
