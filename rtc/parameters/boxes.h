/* A sensor's table of boxes, (N, 4), in its own camera's coordinates. */
#pragma once

#include "base/core/array.h"
#include "config/config.h"
#include "rtc/parameters/geometry.h"

int boxes_count(const struct array *table);

/* One row of a table that has been checked. */
struct box boxes_row(const struct array *table, int row);

/* Whether they suit the sensor's method and camera. The table has four columns. */
bool boxes_check(const struct array *table, int sensor, const struct geometry *geometry,
                 struct error *error);

/* The key, `grid` or `pupil_diameter`, by which the sensor's section draws its boxes; or NULL. */
const char *boxes_drawing_key(const struct config *config, int sensor);

/* Makes the table that those keys describe, if they are given. */
bool boxes_draw(struct array *table, const struct config *config, int sensor,
                const struct geometry *geometry, struct error *error);
