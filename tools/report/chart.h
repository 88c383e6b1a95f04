/* The report's pictures, as SVG within the page. All share one time axis, and their size does not
 * grow with the length of the night. */
#pragma once

#include "tools/report/timeline.h"

#include <stdio.h>

#define CHART_MOST_LINES 3

struct chart {
    const char *title, *note;
    const char *absent;                  /* why it may have no points */
    enum figure first;                   /* the lines are this figure and those that follow it */
    const char *names[CHART_MOST_LINES]; /* of several lines */
    bool logarithmic;
};

void chart_draw(FILE *file, const struct timeline *timeline, const struct chart *chart);

/* The loop's states, and a row of marks for each kind of event. A mark links to "#eN", where N is
 * the event's place in the list. */
void chart_draw_events(FILE *file, const struct timeline *timeline);
