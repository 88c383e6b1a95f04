/* The simulator's science image, for a client. */
#pragma once

#include "base/core/json.h"
#include "rtc/devices/devices.h"

json_t *science_report(const struct devices *devices, struct error *error);
