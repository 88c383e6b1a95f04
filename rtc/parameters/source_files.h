/* Reads the files that a setup's keys name, and checks them and their cards against the setup. */
#pragma once

#include "rtc/parameters/setup.h"

/* Reads the file that the id's key names, if any, and then checks it against the geometry.
 * Errors begin with the path. Boxes come first, and take both steps at once. */
bool source_files_read(struct setup *setup, struct parameter_id id, struct error *error);
bool source_files_accept(struct setup *setup, struct parameter_id id, struct error *error);
bool source_files_load_boxes(struct setup *setup, int sensor, struct error *error);

/* Reads a large array that was dropped or put off, from a file that must not have changed. */
bool source_files_read_again(const struct setup *setup, struct parameter_id id, struct array *array,
                             struct error *error);

/* Whether the camera's settings have changed since the sensor's dark was taken, and a warning. */
bool source_files_dark_is_stale(const struct setup *setup, int sensor, struct error *warning);
