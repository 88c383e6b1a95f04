/* What a moved actuator takes over from those that lay near its new place. */
#pragma once

#include "ao/model/model.h"

#define BLEND_MOST 8

struct blend {
    int count, sources[BLEND_MOST]; /* in the joined command */
    float weights[BLEND_MOST];      /* their sum is 1, unless there are none */
};

/* One for each actuator, for the caller to free; or NULL. The models differ only in registration.
 */
struct blend *blend_make(const struct system_model *from, const struct system_model *to,
                         struct error *error);
