/* An array of numbers in memory. */
#pragma once

#include "base/core/error.h"
#include "base/core/pixel.h"

#include <stddef.h>

#define ARRAY_MAX_RANK 4

struct array {
    int rank;
    size_t shape[ARRAY_MAX_RANK]; /* in numpy order */
    float *values;                /* in C order; free() releases them */
    enum pixel_format format;     /* the narrowest that holds the file's own type, else PIXEL_F32 */
};

/* Fails with the place of the first NaN or infinity. */
bool array_check_finite(const struct array *array, struct error *error);

/* The same for one of the values. */
bool array_check_value(const struct array *array, size_t at, struct error *error);

/* Drops the axes of length 1, which programs add freely. */
void array_squeeze(struct array *array);

/* Like calloc(), for values that may be many. */
void *array_calloc(size_t count, size_t size);

size_t array_count(const struct array *array);

struct shape_text {
    char text[96];
};

/* "(97, 144)", or "(97,)" */
struct shape_text array_shape_text(int rank, const size_t *shape);

/* Also takes a zeroed array, and leaves one. */
void array_free(struct array *array);

bool array_all_finite(const float *values, size_t count);
