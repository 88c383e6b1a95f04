/* The ingest thread: lets the camera driver fill the pool, and tells the engine of its rows. */
#pragma once

#include "rtc/loop/intake.h"

struct ingest {
    alignas(CACHE_LINE) struct aortc_frame frame; /* first: the driver's callback hands it back */
    struct camera camera;
    struct intake *intake;
    struct engine *engine;
    struct pool *pool;
    struct event *news; /* wakes the output thread */
    _Atomic uint64_t *beat;

    struct thread thread;
    atomic_bool quit;
    _Atomic uint64_t lost, skipped;

    _Atomic int64_t heard_ns; /* when the last whole frame came */

    int slot, rows;
    enum pixel_format format; /* of those rows */
    bool spoilt;              /* the driver has named a format that is unknown, or another */
    bool numbered;            /* a whole frame has come since the last outage */
    unsigned outages;         /* reads that found the camera gone */
    uint64_t number;          /* of the last whole frame */

    /* Frames since then, already counted as lost. The output thread keeps an eye on it. */
    alignas(CACHE_LINE) _Atomic int damaged_run;
};

void ingest_run(void *ingest);
