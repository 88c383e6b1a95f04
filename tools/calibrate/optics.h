/* The interaction matrix in use. */
#pragma once

#include "ao/modes/optics.h"
#include "tools/calibrate/calibrate.h"
#include "tools/optics_files.h"

/* control.interaction, or else the set's. The array stays zeroed if there is none, unless it is
 * `needed`. */
bool calibrate_read_interaction(const struct calibration *run, bool needed,
                                struct array *interaction, struct error *error);
