/* From the arrays of each sensor and mirror to those that the loop takes, which span them all. */
#pragma once

#include "rtc/parameters/setup.h"

/* Whether the joined array of `kind` is made from the parts of `source`. */
bool joining_depends(enum parameter_kind kind, enum parameter_kind source);

/* Makes setup->arrays[kind] from the parts, or leaves it empty if no device has one. It must be
 * empty before. Does nothing for a kind that is not joined.
 *   Pixels     each sensor's array lies over its camera, or only over its boxes where it shares one
 *   Reference  with the slope offsets added
 *   Park       a mirror without one has its flat */
bool joining_make(struct setup *setup, enum parameter_kind kind, struct error *error);

/* Makes setup->boxes anew, in the joined frame. */
bool joining_boxes(struct setup *setup, struct error *error);
