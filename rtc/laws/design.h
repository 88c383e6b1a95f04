/* From a law's spec to what the output thread runs. For ordinary threads. */
#pragma once

#include "rtc/laws/controller.h"

/* All but the matrices. `key` names the culprit of a refusal. A law that uses the control matrix
 * gets a stand-in while there is none. */
struct law_design *design_create(const struct law_spec *spec, int actuators, bool has_matrix,
                                 const char **key, struct error *error);
void design_destroy(struct law_design *design); /* takes NULL */

/* Makes filters[copy], which the output thread must not be using, suit these two. */
void design_tune(struct law_design *design, int copy, float gain, float leak);

/* Whether both fold the same into a matrix, given the same modes. */
bool design_folds_alike(const struct law_design *a, const struct law_design *b);
