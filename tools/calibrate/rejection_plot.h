/* The measured rejection beside the theory, as SVG. */
#pragma once

#include "ao/estimate/rejection.h"
#include "base/core/error.h"

bool rejection_plot(const struct rejection *rejection, const char *law, const char *path,
                    struct error *error);
