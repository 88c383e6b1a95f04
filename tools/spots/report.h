/* A spot map for people and scripts: its option, figures, table and picture. */
#pragma once

#include "ao/spots/spot_map.h"
#include "base/core/json.h"
#include "tools/options.h"

struct command_option spot_map_option_light_fraction(double *light_fraction);

/* The figures, and the place of each spot. NULL for want of memory. */
json_t *spot_map_json(const struct spot_map *map);

/* Lines for people, each begun with `prefix`. */
void spot_map_describe(const struct spot_map *map, const char *prefix, FILE *stream);

/* The boxes as a file for `sensor.boxes`, and drawn on the frame as a PNG. */
bool spot_map_write_table(const struct spot_map *map, const char *path, struct error *error);
bool spot_map_write_picture(const struct spot_map *map, const struct image *frame, const char *path,
                            struct error *error);
