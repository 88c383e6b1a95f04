#pragma once

#include "base/core/json.h"
#include "base/files/fits.h"

/* Takes the lists `cameras`, `sensors` and `mirrors`, as the status has them, or NULL. */
void recording_write_layout(struct fits_output *output, const json_t *layout);
