/* The terminal of `aortc top`. It needs ncurses, which a build may lack. */
#pragma once

#include "tools/monitor/frame_summary.h"
#include "tools/monitor/timing.h"
#include "tools/top/sky.h"

#define TOP_HISTORY 400
#define LABEL "%-10s "
#define LABEL_WIDTH 11

struct top {
    struct monitor monitor;
    struct timing timing;
    struct frame_summary summary;
    bool online, has_frame;
    struct error absence;          /* why it is not online */
    struct error refusal;          /* of the last request, or without a kind */
    double residuals[TOP_HISTORY]; /* of the first sensor, the newest first */
    int residual_count;
    const char *asking; /* the key whose value is being typed, or NULL */
    char typed[32];
    bool shows_sky; /* in place of the loop */
    struct sky_page sky;
};

void screen_choose_colours(void);
void screen_draw(const struct top *top);

/* One letter for each value, from 0 to the largest; a NaN is a blank. */
void screen_draw_spark(const double *values, int count, int stride);

/* As much of it as fits on one line. */
void screen_print_line(const char *label, const char *text);
