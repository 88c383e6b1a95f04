#pragma once

#include "base/fits.h"
#include "base/json.h"

/* Takes the lists `cameras`, `sensors` and `mirrors`, as the status has them, or NULL. */
void recording_write_layout(struct fits_output *output, const json_t *layout);
