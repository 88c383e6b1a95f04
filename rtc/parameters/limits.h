/* From each mirror's keys and arrays to the guard's limits. */
#pragma once

#include "rtc/parameters/setup.h"

/* Checks the numbers alone, so that no device is opened with bad ones. */
bool limits_begin(struct setup *setup, struct error *error);

/* Once the arrays are accepted: makes the geometry's limits, and checks the shapes against them. */
bool limits_complete(struct setup *setup, struct error *error);

/* Checks each mirror's flat and park shape against those. */
bool limits_check_shapes(const struct setup *setup, struct error *error);
