/* The running service's layout, from its replies to `status` and `geometry`. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"
#include "base/layout/system_layout.h"

/* Takes a zeroed layout, which is to be freed either way. Its texts are those of `status`. */
bool layout_from_json(struct system_layout *layout, const json_t *status, const json_t *geometry,
                      struct error *error);

/* Of one of the status's `cameras`, in the joined frame. */
struct box layout_camera_area(const json_t *camera);
