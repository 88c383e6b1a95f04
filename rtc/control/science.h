/* The simulator's science image, for a client. */
#pragma once

#include "base/json.h"
#include "rtc/setup/devices.h"

json_t *science_report(const struct devices *devices, struct error *error);
