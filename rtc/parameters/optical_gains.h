/* What control.optical_gains does to the slope offsets. */
#pragma once

#include "rtc/parameters/setup.h"

/* The large arrays that this takes. */
extern const enum parameter_kind optical_gains_sources[3];

bool optical_gains_scale_offsets(const struct setup *setup); /* whether it has both */

/* Follows the making of the joined reference, once the law has been checked. */
bool optical_gains_correct_reference(struct setup *setup, struct error *error);
