/* Two sections that name one device, as when one was copied to make the other. */
#pragma once

#include "rtc/parameters/setup.h"

/* Each holds a device that has been described against those before it, and touches none. */
bool clashes_check_camera(const struct setup *setup, int index, struct error *error);
bool clashes_check_mirror(const struct setup *setup, int index, struct error *error);
