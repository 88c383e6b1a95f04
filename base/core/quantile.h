/* Values by their rank, without a whole sort. Both reorder the values, and allocate nothing. */
#pragma once

#include <stddef.h>

/* The value with this fraction of the others below it, or NaN of none. */
double quantile(double *values, size_t count, double fraction);

/* The value with `rank` of the others below it. */
float quantile_at_rank(float *values, long count, long rank);
