/* Reads a parameter's array, and checks that it fits. */
#pragma once

#include "rtc/parameters/geometry.h"
#include "rtc/parameters/parameter.h"

/* Reads a file of finite values. Errors begin with the path, here and below. */
bool arrays_read(struct array *array, const char *path, enum parameter_kind kind,
                 struct error *error);

/* Checks it, and gives it just the axes of its parameter: a file may have lost or gained some of
 * length 1. */
bool arrays_fit(struct array *array, const char *path, struct parameter_id id,
                const struct geometry *geometry, struct error *error);

/* The same as reading, for values in memory. */
bool arrays_copy(struct array *copy, const struct array *array, enum parameter_kind kind,
                 struct error *error);

/* The count that a matrix of either orientation implies, or 0. */
int arrays_actuators(const struct array *matrix, int slopes);
