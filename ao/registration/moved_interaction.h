/* The interaction matrix for mirrors that have moved. Each function makes its first argument, which
 * the caller frees either way. */
#pragma once

#include "ao/model/model.h"

/* What the model does not explain of the measured matrix. */
bool moved_rest(struct array *rest, const struct system_model *calibrated,
                const struct array *measured, struct error *error);

/* The model's matrix and that rest, at the model's registration. */
bool moved_interaction(struct array *interaction, const struct system_model *model,
                       const struct array *rest, struct error *error);
