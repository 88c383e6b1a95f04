/* Boxes as a file has them. */
#pragma once

#include "base/core/array.h"
#include "base/layout/box.h"

/* Makes (count, 4), for the caller to free. */
bool box_table(struct array *table, const struct box *boxes, size_t count, struct error *error);
