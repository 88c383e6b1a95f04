/* The pseudo-inverse of a matrix, by truncated singular value decomposition. */
#pragma once

#include "base/array.h"

/* Singular values under this fraction of the largest are lost in 32-bit rounding. */
#define INVERSE_MIN_CUTOFF 1e-5

struct inverse_limit {
    double cutoff; /* keep the singular values above this fraction of the largest, */
    int modes;     /* or exactly this many, unless it is 0 */
};

struct inverse_report {
    int modes, modes_possible;
    double condition; /* the largest singular value over the smallest that was kept */
};

/* Makes a (columns, rows) array from a finite (rows, columns) one, whose values it overwrites. */
bool inverse_truncated(struct array *inverse, struct array *matrix, struct inverse_limit limit,
                       struct inverse_report *report, struct error *error);
