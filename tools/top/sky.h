/* The page of `aortc top` that shows the sky and the tasks. */
#pragma once

#include "tools/monitor/projection.h"

#define SKY_HISTORY 400 /* seconds */
#define SKY_TRACES 3
#define SKY_BINS 256

/* It begins as zeros, and its projection is to be freed. */
struct sky_page {
    double traces[SKY_TRACES][SKY_HISTORY]; /* the newest first */
    int count;
    int64_t note_due_ns, spectrum_due_ns;

    struct projection projection;
    double power[SKY_BINS], step_hz; /* of the residual tip and tilt */
    int bins;
};

/* Both do their work once a second. The status is NULL while there is no service. */
void sky_page_note(struct sky_page *page, const json_t *status);
void sky_page_take_spectrum(struct sky_page *page, const struct monitor *monitor);

void sky_page_draw(const struct sky_page *page, const json_t *status);
