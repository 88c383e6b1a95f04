#pragma once

#include <stddef.h>

/* The value with this fraction of the others below it, or NaN of none. Reorders the values. */
double quantile(double *values, size_t count, double fraction);
