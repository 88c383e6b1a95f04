/* The rows of `aortc bench --gige`: the production driver and loop, one row for each receiver. */
#pragma once

#include "bench/report.h"

enum gige_receiver { GIGE_ARAVIS, GIGE_DIRECT, GIGE_RECEIVERS };

struct gige_row {
    const char *size, *receiver;
    struct schedule schedule; /* a strip is a payload packet */
    struct outcome outcome;
    double wire_us; /* the median from a frame's first packet to its last payload */
    double speedup; /* the p50 of Aravis's receiver over this one's */
    struct thread_report ingest, output;
};

/* In a network of its own. */
bool gige_measure_and_print(const struct plan *plan, struct error *error);

void gige_print(const struct plan *plan, const struct gige_row *rows, int count);
