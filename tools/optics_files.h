/* Matrices, boxes and maps from a user's files. Errors begin with the path. */
#pragma once

#include "base/core/array.h"
#include "base/layout/system_layout.h"

/* A finite array of rank 2, not all zeros, with these sides, of which a 0 is any; `sides` names
 * them. One of rank 1 is a column. */
bool optics_read_matrix(struct array *matrix, const char *path, size_t rows, size_t columns,
                        const char *sides, struct error *error);

/* For a sensor whose slopes are known: the number of its boxes tells the method. */
bool optics_read_boxes(struct layout_sensor *sensor, const char *path, struct error *error);

bool optics_read_map(struct layout_mirror *mirror, const char *path, struct error *error);
