/* What the status says of the sky and the tasks, as lines for people. */
#pragma once

#include "base/core/json.h"

typedef void line_printer(const char *label, const char *text);

/* A line for each kind of figure that is known. */
void sky_text_figures(const json_t *status, line_printer *print);

/* A line for each task that is on, with what it last did or why it does not run. */
void sky_text_tasks(const json_t *status, line_printer *print);

static inline double sky_number_at(const json_t *list, size_t index)
{
    return json_number_value(json_array_get(list, index));
}
