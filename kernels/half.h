/* Half-precision storage of a matrix. Each row is scaled by a power of two that brings its largest
 * value near the top of the range, so that no row overflows or vanishes, whatever its units. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Store value / scale, and multiply the row's sum by the scale. */
float half_row_scale(const float *row, size_t count);

/* IEEE binary16, rounded to nearest. For finite values within its range. */
uint16_t half_from_float(float value);
float half_to_float(uint16_t half);
