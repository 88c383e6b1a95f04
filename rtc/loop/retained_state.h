/* What a loop keeps while its engine and its rings are replaced. */
#pragma once

#include "rtc/loop/ingest.h"
#include "rtc/loop/output.h"

/* All zeros until the loop is first suspended. From then on the guard is the retained state's. */
struct retained_state {
    struct guard *guard;
    enum state state;
    enum parking parking;
    struct trip fault;
    struct fault_source source;
    uint64_t generation, last_frame, trips, divergence_checks;
    uint64_t frames, lost, skipped, pixels_saturated, commands, clipped, refused;

    /* The frame that the camera driver was filling. */
    struct aortc_frame frame; /* with a copy of its pixels */
    int rows;
    bool spoilt;
};

bool retained_state_reserve(struct retained_state *retained, const struct output *output,
                            struct error *error);
void retained_state_free(struct retained_state *retained);

/* From threads that have stopped, after reserving; and to those that are about to start. */
void retained_state_take(struct retained_state *retained, const struct ingest *ingest,
                         const struct output *output, const struct generations *generations);
void retained_state_give(const struct retained_state *retained, struct ingest *ingest,
                         struct output *output, struct generations *generations);
