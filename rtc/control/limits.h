/* The mirror's limits that need its arrays and its count of actuators. */
#pragma once

#include "rtc/control/setup.h"

/* Adds them to the setup's geometry, then checks the flat and the park shape against them all.
 * The arrays have been accepted. */
bool limits_complete(struct setup *setup, struct error *error);
