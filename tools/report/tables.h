#pragma once

#include "tools/report/timeline.h"

/* Adds one recording's tables, and passes over a FITS file of another kind. Fails with ERROR_INPUT
 * for a later format, and with ERROR_RUNTIME for damage. */
bool tables_read(struct timeline *timeline, const char *path, bool with_events,
                 struct error *error);

/* Leaves out one whose value is unknown. */
void tables_add_point(struct timeline *timeline, enum figure figure, struct point point);
