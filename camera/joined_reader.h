/* The real-time thread that reads one camera of several, into a short queue of its own. */
#pragma once

#include "base/core/common.h"
#include "base/core/pixel.h"
#include "base/os/event.h"
#include "base/os/thread.h"
#include "camera/mosaic.h"

#include <stdalign.h>

#define READER_SLOTS 6

enum shot_fate { SHOT_FILLING, SHOT_WHOLE, SHOT_BROKEN };

/* One camera's frame. */
struct shot {
    void *room;                /* for its pixels, unless the driver's loan is passed on */
    struct aortc_memory *held; /* of that */
    alignas(CACHE_LINE) _Atomic int rows; /* that are final */
    enum pixel_format format;             /* these two once there are rows */
    struct aortc_loan loan;
    uint64_t number; /* these once it is whole */
    int64_t time_ns;
    bool restarted; /* its number does not follow from the last one's */
    bool returned;  /* the camera has been lost since the last one */
};

struct reader {
    alignas(CACHE_LINE) struct aortc_frame frame; /* first: the driver's callback hands it back */
    struct camera camera;
    int width, height;
    struct event *news; /* wakes the thread that takes the shots */
    _Atomic uint64_t *beat;
    struct thread thread;
    atomic_bool quit;

    struct aortc_memory memory; /* of the shots' rooms */
    struct aortc_loan loan;     /* the driver's, for the shot that is filling */
    struct aortc_memory *held;  /* of its latest */
    bool spoilt;                /* the driver has named a format that is unknown, or another */
    uint64_t number;            /* of the last whole shot, */
    int64_t time_ns;            /* and its time */
    bool gone;                  /* the driver has reported it lost since then */
    uint64_t damaged;           /* shots since then */
    _Atomic uint64_t frames, lost;
    _Atomic int64_t period_ns; /* smoothed; 0 until it is known */

    struct shot shots[READER_SLOTS];
    enum shot_fate fates[READER_SLOTS];
    alignas(CACHE_LINE) _Atomic uint64_t ended; /* shots so far; the next one is filling */
    alignas(CACHE_LINE) _Atomic uint64_t taken;
    struct event room;
};

/* Once the camera, its size, `news` and `beat` are filled in. */
bool reader_start(struct reader *reader, const char *name, struct thread_wish wish,
                  struct error *error);
void reader_stop(struct reader *reader); /* and frees; takes a zeroed one */

/* For the one thread that takes the shots. */

static inline uint64_t reader_waiting(const struct reader *reader)
{
    return reader->ended - reader->taken;
}

/* The oldest that is not yet taken, which may still be filling or empty. */
static inline struct shot *reader_oldest(struct reader *reader)
{
    return &reader->shots[reader->taken % READER_SLOTS];
}

static inline enum shot_fate reader_fate(const struct reader *reader)
{
    return reader_waiting(reader) ? reader->fates[reader->taken % READER_SLOTS] : SHOT_FILLING;
}

/* Gives the oldest back. It must have ended. */
void reader_take(struct reader *reader);
