/* Two sections that name one device, as when one was copied to make the other. */
#pragma once

#include "rtc/devices/devices.h"

/* Each holds a device that has been described against those before it, and touches none. */
bool clashes_check_camera(const struct devices *devices, const struct config *config, int index,
                          struct error *error);
bool clashes_check_mirror(const struct devices *devices, const struct config *config, int index,
                          struct error *error);
