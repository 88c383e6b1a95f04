/* The roots of a polynomial. */
#pragma once

#include <stdbool.h>

#define ROOTS_MAX_ORDER 32

/* Of z^order + a[1] z^(order - 1) + ... + a[order]. False if they cannot be found. */
bool roots_find(const double *a, int order, double *real, double *imaginary);
