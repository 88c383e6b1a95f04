/* The terminal of `aortc top`. It needs ncurses, which a build may lack. */
#pragma once

#include "tools/monitor/frame_summary.h"
#include "tools/monitor/timing.h"

#define TOP_HISTORY 400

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
};

void screen_choose_colours(void);
void screen_draw(const struct top *top);
