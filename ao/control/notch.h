/* Resonators that put notches into the loop's rejection. */
#pragma once

#include "ao/control/filter.h"

#define NOTCH_ZEROS 3
#define NOTCH_POLES 2

/* Fills one column of the filter's notch sections, to suit the rest of that column. */
void notch_design(struct filter *filter, int column, double gain);
