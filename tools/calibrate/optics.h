/* What the running service tells of its optics. */
#pragma once

#include "ao/modes/optics.h"
#include "tools/calibrate/calibrate.h"

/* With the places that its mirrors' maps give. */
bool calibrate_optics(struct optics *optics, const struct calibration *run, struct error *error);

/* control.interaction, or else the set's. The array stays zeroed if there is none, unless it is
 * `needed`. */
bool calibrate_read_interaction(const struct calibration *run, bool needed,
                                struct array *interaction, struct error *error);
