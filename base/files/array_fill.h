/* Puts a file's values in their places, whichever of its axes runs fastest. */
#pragma once

#include "base/core/array.h"

/* Gives the next values, in the file's order. */
typedef bool array_supplier(void *context, float *values, size_t count, struct error *error);

/* `by_columns` is the order of Fortran and MATLAB, in which the first axis runs fastest. */
bool array_fill(struct array *array, bool by_columns, array_supplier *supply, void *context,
                struct error *error);
