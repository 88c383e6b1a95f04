/* From an INI file to everything that the loop needs, checked, with no device opened. */
#pragma once

#include "rtc/loop/loop.h"
#include "rtc/rtc.h"

struct setup;

/* `width` and `height` are those of frames that the caller will supply, or 0 to take the camera's.
 * Needs the size and the actuator count to be known without opening a device. */
struct setup *setup_load(const struct rtc_options *options, int width, int height,
                         struct error *error);
void setup_free(struct setup *setup);

/* Complete but for the open camera and mirror, with unnamed rings. Its arrays are the setup's. */
struct loop_spec setup_loop_spec(const struct setup *setup);
