/* The control keys whose values are lists of numbers. */
#pragma once

#include "ao/control/law_spec.h"
#include "config/config.h"

/* Fills the spec's numerator, denominator, lead and notches. `key` names the culprit. */
bool law_lists_read(struct law_spec *spec, const struct config *config, const char **key,
                    struct error *error);
