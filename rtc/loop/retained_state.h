/* What a loop keeps while its engine and its rings are replaced. */
#pragma once

#include "rtc/loop/ingest.h"
#include "rtc/loop/output.h"

/* All zeros until the loop is first suspended. From then on the guard is the carryover's. */
struct carryover {
    struct guard *guard;
    enum state state;
    enum parking parking;
    struct trip fault;
    struct culprits culprits;
    uint64_t generation, last_frame, trips, divergence_checks;
    uint64_t frames, lost, skipped, pixels_saturated, commands, clipped, refused;

    /* The frame that the camera driver was filling. */
    struct aortc_frame frame; /* with a copy of its pixels */
    int rows;
    bool spoilt;
};

bool carryover_reserve(struct carryover *carryover, const struct output *output,
                       struct error *error);
void carryover_free(struct carryover *carryover);

/* From threads that have stopped, after reserving; and to those that are about to start. */
void carryover_take(struct carryover *carryover, const struct ingest *ingest,
                    const struct output *output, const struct parameters *parameters);
void carryover_give(const struct carryover *carryover, struct ingest *ingest, struct output *output,
                    struct parameters *parameters);
