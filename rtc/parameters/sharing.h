/* Lets several setups own one array's values, which then never change. Any thread may call these.
 */
#pragma once

#include "base/core/array.h"

bool sharing_copy(struct array *copy, const struct array *array, struct error *error);

/* As array_free(), for any array of a setup. The last owner releases the values. */
void sharing_free(struct array *array);
