/* The leaks and limits of the `integrator` and `modal` laws, for a design whose lanes are modes. */
#pragma once

#include "rtc/laws/controller.h"

/* It goes with the design. NULL after a failure, which the design notes. */
struct modal *modal_create(struct law_design *design, const struct law_spec *spec);

/* Works out the drift from the correction's modes, `state`. `added` is a further drift of each
 * mode, or NULL. */
bool modal_prepare(const struct law_core *core, const struct modal *modal, const float *state,
                   const double *added);
