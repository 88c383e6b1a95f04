/* The rows of `aortc bench --driver`: a real service, timed through its drivers from outside. */
#pragma once

#include "bench/report.h"

/* Adds a row to the section for each driver, engine and readout of the plan. The section has its
 * usual rows by then, which set the pace. */
bool outside_measure(const struct plan *plan, const struct workload *workload,
                     struct section *section, struct error *error);

/* Parts of the report. */
void outside_print(const struct section *section, FILE *file);
json_t *outside_describe(const struct report *report);
