/* The service's status, for people. */
#pragma once

#include "base/core/json.h"

void status_print(const json_t *status);

/* A line for each camera, sensor and mirror of a status, or of the summary of `aortc check`. */
void status_print_devices(const json_t *status, int indent, int label_width);
