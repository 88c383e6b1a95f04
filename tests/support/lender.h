/* A camera whose frames the test writes into a mapping, as another program would. */
#pragma once

#include "base/layout/readout_order.h"
#include "tests/support/loop_rig.h"

#include <pthread.h>

struct lent_memory {
    struct aortc_memory memory;
    struct lender *lender;
};

struct lender {
    struct box place; /* in the image */
    struct readout_map map;
    struct camera camera;
    size_t offset; /* of a frame in its memory */
    struct lent_memory memories[2], *current;

    /* What `intact` says to the thread that reads this camera, and to the others. */
    atomic_bool torn_for_reader, torn_for_others;
    atomic_int asked_by_others;

    char *pixels;
    enum pixel_format format;
    uint64_t number;
    atomic_int due, reported; /* rows */
    struct event news;
    _Atomic pthread_t reader;
};

/* Takes over the map's indices, which may be NULL. A memory claims to hold `frames`. */
void lender_open(struct lender *lender, struct box place, struct readout_map map, int frames,
                 size_t offset);
void lender_close(struct lender *lender); /* nothing may hold its memory any more */

/* Fills the next frame with poison. */
void lender_begin(struct lender *lender, enum pixel_format format);

/* Writes its part of the frame up to that raw row. Returns once the loop has been told. */
void lender_deliver(struct lender *lender, const struct scene_frame *frame, int rows);
