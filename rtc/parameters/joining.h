/* From the arrays of each sensor and mirror to those that the loop takes, which span them all. */
#pragma once

#include "rtc/parameters/setup.h"

/* Whether the joined array of `role` is made from the parts of `source`. */
bool joining_depends(enum array_role role, enum array_role source);

/* Makes setup->arrays[role] from the parts, or leaves it empty if no device has one. It must be
 * empty before. Does nothing for a role that is not joined.
 *   Pixels     each sensor's array lies over its camera, or only over its boxes where it shares one
 *   Reference  with the slope offsets added
 *   Park       a mirror without one has its flat */
bool joining_make(struct setup *setup, enum array_role role, struct error *error);

/* Makes setup->boxes anew, in the joined frame. */
bool joining_boxes(struct setup *setup, struct error *error);
